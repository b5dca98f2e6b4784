"""Times helices, stacks and mosaics. Linux only.

    python benches/large_samples.py leap|helix|stack FOLDER [--backray PATH] [--side 1024]

leap    a helix and a circle beside LEAP, which must be importable, with PyTorch and CuPy
helix   a helix from file to file, and one of ten times the turns
stack   three scans above each other, and two side by side, beside the same scans one by one
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from pipeline import Command, remove


def leap(command: Command, _: Path) -> None:
    import leap_peer

    line = [command.program, "bench", "--json", "--device", command.device]
    line += ["--only", "helical", "--only", "fdk"]
    device = json.loads(subprocess.check_output(line))["devices"][0]
    ours, peers = {row["name"]: row for row in device["results"]}, leap_peer.times()
    print(f"{device['name']}, {device['driver']}")
    names = ["helical resident", "helical host", "fdk resident", "fdk host"]
    for name, peer in zip(names, peers.values(), strict=True):
        own, other = ours[name]["seconds"] * leap_peer.SIDE, peer * leap_peer.SIDE
        error = ours[name]["error"]
        print(f"| {name} | {own:.2f} s | {error:.0e} | {other:.2f} s | {other / own:.1f} |")


def best(command: Command, folder: Path, *arguments: object) -> list[float]:
    """The least seconds and peak megabytes of two runs."""
    runs = []
    for _ in range(2):
        options = ("-o", folder / "volume", "--device", command.device, "-q")
        runs.append(command.run("recon", *arguments, *options))
        remove(folder / "volume")
    return list(np.min(runs, 0))


def cone(side: int) -> tuple[str, ...]:
    return ("--pixel-size", "1um", "--source-to-axis", f"{3 * side}um")


def helix(command: Command, folder: Path) -> None:
    side, scan = command.side // 2, folder / "scan.h5"
    for turns in (5, 50):
        climb = ("--pitch", f"{side // 4}um", "--turns", turns)
        command.simulate(scan, side, side // 4, turns * side, *cone(side), *climb, "--noise")
        seconds, peak = best(command, folder, scan, *cone(side))
        print(f"| {turns} turns, {side} wide | {seconds:.2f} s | {peak:.0f} MB |")


def stack(command: Command, folder: Path) -> None:
    side = command.side
    for name, layout, beam in [
        ("three above each other, parallel", ("--stack", 3), ()),
        ("the same in a cone", ("--stack", 3, "--full-turn"), cone(side)),
        ("two side by side", ("--tiles", 2), ()),
    ]:
        command.simulate(
            folder / "part.h5", side, side, side, *layout, *beam, "--noise", "--overlap", 0.2
        )
        parts = sorted(folder.glob("part_*.h5"))
        # A tile alone has no centre to find.
        given = ("--center", side / 2, "--as-given") if "--tiles" in layout else ()
        alone = sum(best(command, folder, part, *beam, *given)[0] for part in parts)
        seconds, peak = best(command, folder, *parts, "--stitch", *beam)
        print(
            f"| {name} | {seconds:.2f} s | {alone:.2f} s | {seconds / alone:.2f} | {peak:.0f} MB |"
        )
        for part in parts:
            part.unlink()
    command.simulate(folder / "wide.h5", round(1.8 * side), side, side, "--noise")
    print(f"| those two on one detector | {best(command, folder, folder / 'wide.h5')[0]:.2f} s |")


if __name__ == "__main__":
    benchmarks = {"leap": leap, "helix": helix, "stack": stack}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backray", default="target/release/backray")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--side", type=int, default=1024)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        benchmarks[given.benchmark](Command(given.backray, given.device, given.side), Path(folder))
