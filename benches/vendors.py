"""Judges the kernels by what AMD's, Intel's and Apple's compilers make of them. Nothing is run.

    scripts/check-vendors [--chip NAME].. [--choose]
    python benches/vendors.py --judge PATH --time

The first prints each kernel's registers, spills, workgroup memory and occupancy on Mesa's stand-in
for each chip, and fails if one does not compile, or spills. `--choose` first writes
src/params/compiled.toml. The second tries that rule of choice on an NVIDIA card, against times.
"""

import argparse
import json
import math
import os
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vendors_chips import CHIPS, HOPPER, Chip, Judge, Params, Usage

TABLE = Path(__file__).parents[1] / "src/params/compiled.toml"
# The parameters that set how many values a thread keeps in registers.
WORK = ("pixels", "slices", "radix", "run", "columns", "work_per_thread")
# Occupancy beyond this is not sought: `--time` shows that it costs more than it gives.
ENOUGH = 3 / 8

# Orders the candidates, from their parameters, their usage and the portable row.
Rule = Callable[[Params, Usage, Params], tuple[float, ...]]


def shortlist(portable: Params, space: list[Params]) -> list[Params]:
    """The candidates that differ from the portable row in what takes registers or memory."""
    free = {*WORK, "split"}
    ranges = {"threads": (128, 256), "angles": (2, 4, 8), "tile": (8, 16)}

    def is_near(params: Params) -> bool:
        return params.keys() == portable.keys() and all(
            key in free or value in ranges.get(key, [portable[key]])
            for key, value in params.items()
        )

    return list(filter(is_near, space))


def distance(params: Params, other: Params) -> float:
    """In doublings and switches."""
    return sum(
        abs(math.log2(value / other[key])) if type(value) is int else value != other[key]
        for key, value in params.items()
    )


def keep_work(params: Params, usage: Usage, portable: Params) -> tuple[float, ...]:
    """The portable row's work for each thread, or the nearest that fits, then enough occupancy.

    No candidate gives the cones 16 lanes on Intel before Xe2, nor the filter on Gen9.
    """
    work = {key: value for key, value in params.items() if key in WORK}
    return *usage.fits(), -distance(work, portable), min(usage.occupancy, ENOUGH)


def most_work(params: Params, usage: Usage, _: Params) -> tuple[float, ...]:
    return *usage.fits(), usage.occupancy >= 1 / 4, math.prod(params.get(key, 1) for key in WORK)


def most_occupancy(_: Params, usage: Usage, __: Params) -> tuple[float, ...]:
    return *usage.fits(), usage.occupancy


def choose(
    portable: Params,
    space: list[Params],
    usages: Callable[[Params], list[Usage]],
    rule: Rule = keep_work,
) -> Params:
    """The best by `rule` on the worst chip. Among equals, the nearest to the portable row."""

    def merit(params: Params, usages: list[Usage]) -> tuple[float, ...]:
        return *min(rule(params, usage, portable) for usage in usages), -distance(params, portable)

    # Compiling is slow, so it stops once no candidate could win even with a perfect usage.
    def hope(params: Params) -> tuple[float, ...]:
        return merit(params, [Usage(lanes=32, occupancy=1)])

    best: tuple[tuple[float, ...], Params] = ((), portable)
    for params in sorted(shortlist(portable, space), key=hope, reverse=True):
        if hope(params) <= best[0]:
            break
        best = max(best, (merit(params, usages(params)), params), key=lambda pair: pair[0])
    return best[1]


def spelt(params: Params) -> str:
    return "{ " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in params.items()) + " }"


def rows(vendor: str, architecture: str | None, judges: list[Judge]) -> list[str]:
    """Each kernel's row for these chips."""
    scope = f'vendor = "{vendor}", ' + (
        f'architecture = "{architecture}", ' if architecture else ""
    )
    driver = judges[0].driver.split("-")[0]
    lines = [f"  # For {', '.join(judge.chip.name for judge in judges)}."]
    for kernel, about in judges[0].kernels.items():
        space = [p for p in about["space"] if all(p in j.kernels[kernel]["space"] for j in judges)]

        def usages(params: Params, kernel: str = kernel) -> list[Usage]:
            return [judge.usages(kernel, [params])[0] for judge in judges]

        params = spelt(choose(about["portable"], space, usages))
        origin = f'driver = "{driver}", origin = "compiled"'
        lines.append(f'  {{ kernel = "{kernel}", {scope}{origin}, params = {params} }},')
    return lines


def write_table(judges: list[Judge]) -> None:
    def of_vendor(vendor: str) -> list[str]:
        own = [judge for judge in judges if judge.chip.vendor == vendor]
        names = [name for name in dict.fromkeys(j.chip.architecture for j in own) if name]
        groups = [(name, [j for j in own if j.chip.architecture == name]) for name in names]
        # A chip that is not known gets what suits all that are.
        return [
            line for name, group in [*groups, (None, own)] for line in rows(vendor, name, group)
        ]

    with ThreadPoolExecutor() as pool:
        parts = pool.map(of_vendor, dict.fromkeys(chip.vendor for chip in CHIPS))
    lines = "\n\n".join("\n".join(part) for part in parts)
    note = "# Written by `scripts/check-vendors --choose`. These rows were compiled, and not timed."
    TABLE.write_text(f"{note}\nversion = 1\nrows = [\n{lines}\n]\n")


def carried_over(judge: Judge) -> list[tuple[str, Usage, str]]:
    """CLBlast's rows for this vendor: those that are unsound here, or else the largest."""
    lines = (line.split("|") for line in TABLE.with_name("clblast.txt").read_text().splitlines())
    names = [line[2].strip() for line in lines if line[0].strip() == judge.chip.vendor]
    found = {
        f"{kernel} {spelt(params)}": judge.usages(kernel, [params])[0]
        for kernel, params in judge.ask({"rows": names})
        if "transpose/" in kernel
    }
    unsound = [row for row, usage in found.items() if usage.error or usage.spills]
    shown = unsound or [max(found, key=lambda row: found[row].registers)]
    return [(f"one of CLBlast's {len(found)} rows", found[row], row) for row in shown]


def report(judge: Judge) -> tuple[str, bool]:
    """A chip's table, and whether all of it is sound."""
    found = []
    for kernel, about in judge.kernels.items():
        usage, portable = judge.usages(kernel, [about["choice"]["params"], about["portable"]])
        # The portable row is the last resort, so it need only compile.
        found.append((kernel, portable if portable.error else usage, about["choice"]["row"]))
    found += carried_over(judge)
    found += [(name, usage, "") for name, usage in judge.steps().items()]
    lines = [f"{judge.name}, {judge.driver}", f"  {'':27} registers spills  memory lanes occupancy"]
    for name, usage, row in found:
        figures = f"{usage.registers:9} {usage.spills:6} {usage.memory:7} {usage.lanes:5}"
        verdict = usage.error or ("SPILLS " if usage.spills else "") + row
        lines.append(f"  {name:27} {figures} {usage.occupancy:9.0%}  {verdict}".rstrip())
    return "\n".join(lines), not any(usage.error or usage.spills for _, usage, _ in found)


def try_rules(judge: Judge) -> None:
    """Prints the time of each rule's choice, over that of the row which the tuner found."""
    rules, table = (keep_work, most_work, most_occupancy), []
    print("| kernel | portable |", " | ".join(rule.__name__ for rule in rules), "|")
    for kernel, about in judge.kernels.items():
        if "/" in kernel and not kernel.endswith(("/linear", "/f32")):
            continue
        portable, space = about["portable"], about["space"]
        judge.usages(kernel, shortlist(portable, space))  # All at once, to use every core.

        def usage(params: Params, kernel: str = kernel) -> list[Usage]:
            return judge.usages(kernel, [params])

        chosen = (choose(portable, space, usage, rule) for rule in rules)
        candidates = [about["choice"]["params"], portable, *chosen]
        # The best of several rounds, since other work may disturb one.
        rounds = judge.ask({"time": [kernel, 6 * candidates]})
        seconds = [min(rounds[index :: len(candidates)]) for index in range(len(candidates))]
        table.append([own / seconds[0] for own in seconds[1:]])
        print(f"| {kernel} |", " | ".join(f"{ratio:.2f}" for ratio in table[-1]), "|", flush=True)
    means = map(statistics.geometric_mean, zip(*table, strict=True))
    print("| geometric mean |", " | ".join(f"{mean:.2f}" for mean in means), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", required=True, help="the program of benches/vendors")
    parser.add_argument("--mesa", type=Path, help="a folder with Mesa's packages unpacked")
    parser.add_argument("--chip", action="append", choices=[chip.name for chip in CHIPS])
    parser.add_argument("--choose", action="store_true")
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    if arguments.time:
        return try_rules(Judge(HOPPER, [arguments.judge], {}))

    def start(chip: Chip) -> Judge:
        return chip.stand_in(arguments.mesa, arguments.judge)

    chips = [chip for chip in CHIPS if chip.name in (arguments.chip or [chip.name])]
    if missing := [chip.name for chip in chips if not chip.shim(arguments.mesa).exists()]:
        print(
            f"not checked: {', '.join(missing)}. See the top of scripts/check-vendors", flush=True
        )
        chips = [chip for chip in chips if chip.name not in missing]
    if arguments.choose:
        if chips != CHIPS:
            sys.exit("error: choosing rows needs every chip")
        return write_table(list(map(start, chips)))
    failed = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = pool.map(lambda chip: report(start(chip)), chips)
        for chip, (table, is_sound) in zip(chips, reports, strict=True):
            print(table, end="\n\n", flush=True)
            failed += [] if is_sound else [chip.name]
    if failed or not chips:
        sys.exit(f"error: a kernel spills or does not compile on {', '.join(failed) or 'any chip'}")
    print(f"every kernel compiles without spills on {', '.join(chip.name for chip in chips)}")


if __name__ == "__main__":
    main()
