"""What the release e09b905 stored still serves, and its documented flags and arguments remain."""

import dataclasses
import inspect
import json
import operator
import os
import re
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import zarr

import backray
import backray.dask
from support import COUNTS, DARKS, DEGREES, FLATS, ROOT, attenuation, command, error, exchange

RELEASED = ROOT / "tests/released"
FINISHED = ["phase", "levels.h5", "binned.npy", "stack.tif", "wide.zarr", "whole.npy"]
# These had `rings` or `zingers`, whose results have since been corrected.
CORRECTED = ["phase", "levels.h5", "stack.tif", "whole.npy"]

pytestmark = pytest.mark.filterwarnings("ignore::backray.Notice")


@pytest.fixture
def volumes():
    unpack("volumes.tar.xz")


def unpack(name):
    """Unpacks a release's files with their dates, which a scan's fingerprint includes."""
    with tarfile.open(RELEASED / name) as archive:
        for member in archive:
            path = Path(member.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
            for dated in (path, path.parent):
                os.utime(dated, (member.mtime, member.mtime))


def opened(name):
    """A volume's slices and its record, as other people's libraries read them."""
    path = Path(name)
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file["exchange/data"][:], json.loads(file["process/backray"][()])
    if path.suffix == ".zarr":
        group = zarr.open_group(path, mode="r")
        return group["0"][:], group.attrs["backray"]
    if path.suffix:
        slices = np.load(path) if path.suffix == ".npy" else tifffile.imread(path)
        return slices, json.loads(Path(f"{name}.json").read_bytes())
    slices = np.stack([tifffile.imread(file) for file in sorted(path.glob("*.tif"))])
    return slices, json.loads((path / "backray.json").read_bytes())


def files(folder, pattern="*"):
    """Each file's bytes and date. The date shows a rewrite that gave the same bytes."""
    paths = [path for path in Path(folder).rglob(pattern) if path.is_file()]
    return {path.relative_to(folder): (path.read_bytes(), path.stat().st_mtime) for path in paths}


def assert_holds(found, released):
    """Every released key is there with its value, at any depth."""
    for key, value in released.items():
        if isinstance(value, dict):
            assert_holds(found[key], value)
        else:
            assert found[key] == value, key


def assert_same_volume(name, released):
    (slices, record), (old_slices, old_record) = opened(name), opened(released)
    assert slices.dtype == old_slices.dtype
    assert slices.shape == old_slices.shape
    is_corrected = released in CORRECTED
    assert is_corrected or error(slices.astype(float), old_slices.astype(float)) < 1e-5
    assert record.keys() >= old_record.keys()
    if (ends := old_record.pop("range")) and not is_corrected:
        assert record["range"] == pytest.approx(ends, rel=1e-5)
    # These are prose, which may be reworded.
    del old_record["software"], old_record["device"], old_record["scan"]["assumptions"]
    assert_holds(record, old_record)


# The files that the release wrote.


@pytest.mark.usefixtures("volumes")
@pytest.mark.parametrize("name", FINISHED)
def test_a_record_repeats_its_run(name):
    backray.recon(output=f"again-{name}", device="cpu", **opened(name)[1]["parameters"])
    assert_same_volume(f"again-{name}", name)


@pytest.mark.usefixtures("volumes")
@pytest.mark.parametrize("name", sorted({*FINISHED} - {*CORRECTED}))
def test_a_finished_volume_needs_no_more_work(name):
    before, record = files("."), opened(name)[1]
    summary = backray.recon(output=name, device="cpu", resume=True, **record["parameters"])
    assert (summary.computed, summary.complete) == (0, True)
    assert (list(summary.shape), summary.center) == (record["shape"], record["center"])
    assert files(".") == before


@pytest.mark.usefixtures("volumes")
@pytest.mark.parametrize("name", CORRECTED)
def test_a_corrected_volume_is_computed_again(name):
    options = {"device": "cpu", **opened(name)[1]["parameters"]}
    backray.recon(output=f"again-{name}", **options)
    summary = backray.recon(output=name, resume=True, **options)
    assert summary.computed == summary.shape[0]
    assert np.array_equal(opened(name)[0], opened(f"again-{name}")[0])
    assert backray.recon(output=name, resume=True, **options).computed == 0


def resume(name, *options):
    """Repeats the command that the release was given, and counts the slices that it computes."""
    same = ("--filter", "cosine", "--roi", "4:28,4:28", "--device", "cpu")
    done = command("recon", "scan.h5", "-o", name, *same, "--resume", *options)
    return int(re.search(r"(\d+) computed", done.stdout)[1])


def without_zingers(name):
    """Makes it a run whose result has not changed, and returns what it should become."""
    path = Path(f"{name}.partial/state.json")
    state = json.loads(path.read_text())
    state["record"]["parameters"]["zingers"] = False
    path.write_text(json.dumps(state))
    resume("plain.npy", "--center", state["record"]["center"])
    return np.concatenate([np.load("whole.npy")[:3], np.load("plain.npy")[3:]])


@pytest.mark.usefixtures("volumes")
@pytest.mark.parametrize(("name", "slices"), [("half", "slice_*"), ("half.zarr", "c/*/0/0")])
def test_shards_are_resumed(name, slices):
    before, expected = files(f"{name}.partial/volume", slices), without_zingers(name)
    assert len(before) == 3
    assert [resume(name, "--shard", f"{index}/3") for index in range(3)] == [0, 1, 2]
    assert files(name, slices).items() > before.items()
    assert error(opened(name)[0], expected) < 1e-5
    assert not Path(f"{name}.partial").exists()
    assert resume(name) == 0


@pytest.mark.usefixtures("volumes")
@pytest.mark.parametrize("name", ["half.npy", "half.tif"])
def test_a_single_file_is_resumed(name):
    start = int(Path(f"{name}.partial/volume.start").read_text())
    before, expected = Path(f"{name}.partial/volume").read_bytes()[start:], without_zingers(name)
    assert resume(name) == 3
    assert opened(name)[0][:3].tobytes() == before[: 3 * 24 * 24 * 4]
    assert error(opened(name)[0], expected) < 1e-5
    assert not Path(f"{name}.partial").exists()
    assert resume(name) == 0


@pytest.mark.usefixtures("volumes")
@pytest.mark.parametrize("name", ["half", "half.zarr", "half.npy", "half.tif"])
def test_a_corrected_run_is_begun_again(name):
    shards = [("--shard", f"{k}/3") for k in range(3)] if name in ("half", "half.zarr") else [()]
    assert sum(resume(name, "--zingers", *shard) for shard in shards) == 6
    resume("again.npy", "--zingers")
    assert np.array_equal(opened(name)[0], np.load("again.npy"))


@pytest.mark.usefixtures("config")
def test_the_tuned_rows_are_used():
    adapters = [adapter for adapter in printed("adapters") if adapter["error"] is None]
    assert adapters, "no adapter opens: run scripts/test"
    lines = (RELEASED / "tuned.toml").read_text().splitlines()
    head, rows, tail = lines[:3], lines[3:-1], lines[-1:]

    def moved(row, adapter):
        fields = {"device": adapter["name"]} | {key: adapter[key] for key in ("backend", "driver")}
        if not adapter["ids"].endswith(":0000"):
            fields["ids"] = adapter["ids"]
        text = "".join(f"{key} = {json.dumps(value)}, " for key, value in fields.items())
        return row[: row.index("vendor = ")] + text + row[row.index("shader = ") :]

    Path("config").mkdir(exist_ok=True)
    text = "\n".join([*head, *(moved(row, each) for row in rows for each in adapters), *tail])
    Path("config/tuned.toml").write_text(text)
    # Python 3.10 reads no TOML, and these rows are JSON but for their keys.
    tuned = [json.loads(re.sub(r"(\w+) = ", r'"\1": ', row.rstrip(","))) for row in rows]
    assert len(tuned) == 5
    now = printed("adapters")
    for adapter in adapters:
        for row in tuned:
            choice = now[adapter["index"]]["kernels"][row["kernel"]]
            assert "tuned file" in choice["row"]
            assert_holds(choice["params"], row["params"])
    assert command("adapters").stdout.count("tuned file") == len(tuned) * len(adapters)


def test_a_bench_report_is_compared_with_a_new_one():
    new = printed("bench", "--device", "cpu", "--size", 32, "--only", "filter")
    Path("new.json").write_text(json.dumps(new))
    old = json.loads((RELEASED / "bench.json").read_bytes())
    table = command("bench", "--compare", RELEASED / "bench.json", "new.json").stdout
    for device in old["devices"]:
        assert device["driver"] in table
        for row in device["results"]:
            [line] = re.findall(rf"^{re.escape(row['name'])}  +(.*)", table, re.M)
            shown = [float(number) for number in re.findall(r"[\d.]+", line)]
            rate = row["gigaupdates_per_second"] or row["gigabytes_per_second"]
            assert pytest.approx(rate, rel=0.01, abs=1e-6) in shown

    assert new.keys() >= old.keys()
    assert new["devices"][0].keys() >= old["devices"][0].keys()
    assert new["devices"][0]["results"][0].keys() >= old["devices"][0]["results"][0].keys()


# The command line.


def printed(*arguments):
    return json.loads(command(*arguments, "--json").stdout)


def released_flags():
    """The lines under each heading of flags.txt, by subcommand."""
    sections = re.findall(
        r"^(backray.*)\n((?:  .+\n)+)", (RELEASED / "flags.txt").read_text(), re.M
    )
    return {head: [line.split() for line in body.splitlines()] for head, body in sections}


def offered_flags(subcommand):
    """The same words for each flag, from the help in either of its layouts."""
    text = command(*subcommand, "--help").stdout
    start = r"^ +(?:(-\w), )?(--[\w-]+|[<\[][A-Z_]+[>\]])( \[?<)?"
    flags = {}
    for entry in re.split(r"\n(?= {2,6}[-<\[])", text)[1:]:
        short, name, value = re.match(start, entry).groups()
        words = {short, value and ("[VALUE]" if "[" in value else "VALUE")} - {None}
        words |= {f"={default}" for default in re.findall(r"\[default: (\S+)\]", entry)}
        for choices in re.findall(r"\[possible values: (.*?)\]", entry):
            words |= set(choices.split(", "))
        words |= set(re.findall(r"^ +- ([\w-]+)", entry, re.M))
        flags[{"<": "ARGUMENT", "[": "[ARGUMENT]"}.get(name[0], name)] = words
    return flags


@pytest.mark.parametrize(("line", "flags"), released_flags().items(), ids=list(released_flags()))
def test_each_flag_remains(line, flags):
    offered = offered_flags(line.split()[1:])
    for name, *words in flags:
        words = {part for word in words for part in word.strip("{}").split(",")}
        assert offered[name] >= words, name
        assert ("VALUE" in offered[name]) == ("VALUE" in words), name


@pytest.mark.usefixtures("volumes")
def test_the_simulation_is_repeated():
    """Its flags that can go without a value keep the value that they then have."""
    shape = ("--width", 32, "--rows", 6, "--angles", 40, "--center", 16.2)

    def simulated(*options):
        command("simulate", "-o", "new.h5", "--overwrite", *shape, *options)
        return backray.read("new.h5").projections

    released = backray.read("scan.h5").projections
    assert error(simulated("--noise", "--stripes", "--zingers", 0.002), released) < 1e-5
    bare, given = ("--zingers", "--fringes"), ("--zingers", 0.0005, "--fringes", 100)
    assert np.array_equal(simulated(*bare), simulated(*given))


@pytest.mark.usefixtures("volumes")
def test_the_keys_of_the_json_remain():
    scan = opened("whole.npy")[1]["scan"]
    assert_holds(printed("info", "scan.h5"), scan)
    assert_holds(backray.info("scan.h5"), scan)

    center = printed("center", "scan.h5")
    assert center.keys() >= {"center", "confidence", "cross_check", "rows", "drift"}
    assert {len(pair) for pair in center["rows"]} == {2}

    kernels = {"fft", "filter"}
    for name in ("f16", "f32", "f64", "complex-f32", "complex-f64"):
        kernels |= {f"transpose/{name}", f"pad-transpose/{name}"}
    for name in ("linear", "nearest", "oversample4"):
        kernels |= {f"backproject/{name}", f"backproject-one/{name}"}
    for adapters in (printed("adapters"), backray.adapters()):
        adapter = next(adapter for adapter in adapters if adapter["error"] is None)
        assert adapter.keys() >= {
            *("index", "name", "backend", "device_type", "hardware", "ids", "pci_bus", "driver"),
            *("error", "limits", "kernels"),
        }
        limits = {"threads_per_workgroup", "workgroup_memory", "binding_size", "buffer_size"}
        assert adapter["limits"].keys() >= limits
        for kernel in kernels:
            assert adapter["kernels"][kernel].keys() >= {"params", "row"}


# The Python interface.

CORRECTION = "device='auto', out=None, progress=True"
METHOD = "filter='ramp', pad='edge', method='direct', device='auto'"
SIGNATURES = {
    "adapters": "",
    "fbp": f"projections, theta, center=None, *, {METHOD}, out=None, progress=True, **options",
    "Reconstructor": f"""columns, theta, center=None, *, {METHOD}, interpolation='linear',
        mask=True, size=None, roi=None, rings=False, zingers=False, half_acquisition=False""",
    "Reconstructor.__call__": "self, projections, *, out=None, progress=True",
    "find_center": "projections, theta",
    "iradon": """radon_image, theta=None, output_size=None, filter_name='ramp',
        interpolation='linear', circle=True, preserve_range=True, *, device='auto'""",
    "normalize": f"projections, flats, darks=None, *, zingers=False, {CORRECTION}",
    "fill_bad_pixels": f"projections, *, {CORRECTION}",
    "remove_zingers": f"projections, *, {CORRECTION}",
    "remove_rings": f"projections, strength=1.0, *, {CORRECTION}",
    "paganin": f"projections, delta_beta, *, energy, distance, pixel_size, {CORRECTION}",
    "fft": "array, *, inverse=False, dims=1, device='auto', out=None",
    "transpose": "array, *, device='auto', out=None",
    "info": "input, **options",
    "read": "input, *, progress=True, **options",
    "recon": "input, output, *, device='auto', progress=True, **options",
    "Scan": "*, projections, flats, darks, theta, pixel_size, info",
    "Summary": "*, shape, center, range, computed, complete, filled_pixels, unfilled_pixels",
    "dask.fbp": "projections, theta, center=None, **options",
    "dask.recon": "input, output, *, client=None, shards=None, retries=3, progress=True, **options",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_each_argument_remains(name):
    released = inspect.signature(eval(f"(lambda {SIGNATURES[name]}: None)")).parameters
    present = inspect.signature(operator.attrgetter(name)(backray)).parameters
    for place, old in enumerate(released.values()):
        new = present[old.name]
        assert new.kind == old.kind, old.name
        assert old.default is old.empty or repr(new.default) == repr(old.default), old.name
        if old.kind == old.POSITIONAL_OR_KEYWORD:
            assert list(present)[place] == old.name
    for added in present.keys() - released.keys():
        new = present[added]
        assert new.default is not new.empty or new.kind == new.VAR_KEYWORD, added


def test_each_name_and_attribute_remains():
    assert set(backray.__all__) >= {"Notice", *(name for name in SIGNATURES if "." not in name)}
    assert set(backray.dask.__all__) >= {"fbp", "recon"}
    assert issubclass(backray.Notice, UserWarning)
    assert backray.__version__ in command("--version").stdout.split()
    assert backray.Reconstructor(40, np.radians(DEGREES), device="cpu").slice_shape == (40, 40)

    summary = backray.recon(exchange(), "out.npy", center=19.5, device="cpu")
    released = {"shape": (5, 40, 40), "center": 19.5, "range": None, "computed": 5}
    released |= {"complete": True, "filled_pixels": 0, "unfilled_pixels": 0}
    assert_holds(dataclasses.asdict(summary), released)

    scan = backray.read("scan.h5")
    for found, stored in [(scan.projections, COUNTS), (scan.flats, FLATS), (scan.darks, DARKS)]:
        assert found.dtype == np.float32
        assert np.array_equal(found, stored)
    assert scan.theta == pytest.approx(np.radians(DEGREES))
    assert (scan.pixel_size, scan.info["shape"]) == (None, [36, 5, 40])


def test_fbp_passes_on_the_arguments_of_a_reconstructor():
    options = {"interpolation": "nearest", "mask": False, "size": 30, "roi": ((2, 12), (4, 24))}
    options |= {"rings": 2.0, "zingers": True, "half_acquisition": False, "device": "cpu"}
    assert backray.fbp(attenuation(), np.radians(DEGREES), **options).shape == (5, 20, 10)


OPEN = 2**64 - 1


def span(start, end):
    return {"start": start, "end": end}


DEFAULTS = {
    **dict.fromkeys(("data", "flats", "darks", "keys", "entry", "angles", "angle_unit", "layout")),
    **dict.fromkeys(("air_columns", "rows", "bin", "center", "roi", "pixel_size", "rings")),
    **dict.fromkeys(("paganin", "energy", "distance", "range")),
    **dict.fromkeys(("endpoint", "half_acquisition", "no_mask", "zingers"), False),
    **{"input": "scan.h5", "input_kind": "counts", "units": "pixel", "dtype": "f32"},
    **{"method": "direct", "interpolation": "linear", "filter": "ramp", "pad": "edge"},
}


def forms(name, recorded, *values, key=None, **beside):
    """Values of one keyword that must all be recorded alike, beside any others that it needs."""
    expected = beside | {key or name: recorded}
    return [
        pytest.param(beside | {name: value}, expected, id=f"{name}={value!r}") for value in values
    ]


def choices(name, *values, **beside):
    return [case for value in values for case in forms(name, value, value, **beside)]


def switch(name, **beside):
    return forms(name, True, True, np.True_, **beside) + forms(name, False, np.False_)


INPUT_FORMS = [
    *forms("data", "/exchange/data", "/exchange/data"),
    *forms("data", "counts.npy", "counts.npy", Path("counts.npy"), angles="0:180", flats="f.npy"),
    *forms("flats", "f.npy", "f.npy", Path("f.npy")),
    *forms("darks", "d.npy", "d.npy", Path("d.npy")),
    *forms("keys", "keys.txt", "keys.txt", Path("keys.txt"), input="all.npy", angles="0:180"),
    *forms("entry", "exchange", "exchange", Path("exchange")),
    *forms("angles", "angles.txt", "angles.txt", Path("angles.txt")),
    *forms("angles", "0:180", "0:180", (0, 180), [0, 180], slice(0, 180), range(180), span(0, 180)),
    *forms("angles", "-90.0:90.5", (-90.0, 90.5), (np.float32(-90), np.float64(90.5))),
    *switch("endpoint", angles="0:175"),
    *forms("angle_unit", "deg", "deg", "DEG"),
    *forms("angle_unit", "rad", "rad", angles="0:3.14"),
    *choices("input_kind", "counts"),
    *choices("input_kind", "transmission", input="counts.npy", angles="0:180"),
    *choices("input_kind", "attenuation", input="depth.npy", angles="0:180"),
    *choices("layout", "projections"),
    *choices("layout", "sinograms", input="turned.npy", angles="0:180", input_kind="attenuation"),
    *forms("air_columns", span(0, 3), "0:3", ":3", (0, 3), (None, 3), slice(3), range(3)),
    *forms("air_columns", span(37, OPEN), (37, None), span(37, OPEN)),
    *forms("rows", span(1, 3), "1:3", " 1 : 3 ", (1, 3), [1, 3], ("1", "3"), span(1, 3)),
    *forms("rows", span(1, 3), slice(1, 3), slice(1, 3, 1), range(1, 3)),
    *forms("rows", span(1, 3), (np.int64(1), np.uint8(3)), slice(np.int32(1), np.array(3))),
    *forms("rows", span(0, 2), ":2", (None, 2), slice(2), range(2), span(None, 2)),
    *forms("rows", span(3, OPEN), "3:", (3, None), slice(3, None), span(3, None), span(3, OPEN)),
    *forms("rows", span(0, OPEN), ":", (None, None), slice(None)),
    *forms("bin", 2, 2, "2", np.int64(2), np.array(2)),
]
PHASE = {"energy": 20, "distance": 0.002, "pixel_size": 2e-6}
ROI = [span(2, 12), span(4, 24)]
FORMS = [
    *forms("center", 19, 19, 19.0, "19", np.int16(19), np.float32(19), np.array(19.0)),
    # A float32 stands for the number that it prints as.
    *forms("center", 19.3, 19.3, "19.3", np.float32(19.3), np.float64(19.3)),
    *forms("center", -0.25, -0.25, "-0.25"),
    *forms("center", None, "auto", "AUTO", None, False),
    *switch("half_acquisition", center=30, angles="0:360"),
    *forms("roi", ROI, "2:12,4:24", ((2, 12), (4, 24)), [[2, 12], [4, 24]], ("2:12", "4:24"), ROI),
    *forms("roi", ROI, np.s_[2:12, 4:24], (range(2, 12), (np.int64(4), 24))),
    *forms("roi", [span(0, 12), span(4, OPEN)], ":12,4:", np.s_[:12, 4:], ((None, 12), (4, None))),
    *switch("no_mask"),
    *forms("mask", True, False, np.False_, 0, None, key="no_mask"),
    *forms("mask", False, True, np.True_, 1, key="no_mask"),
    *forms("pixel_size", 2e-6, 2e-6, np.float32(2e-6), np.float64(2e-6), "2um", "2 µm", "2e-6m"),
    *forms("pixel_size", 1, 1, np.int64(1), "100cm"),
    *forms("distance", 0.002, 0.002, np.float32(0.002), "2mm", "0.002m"),
    *forms("energy", 20, 20, 20.0, np.float32(20), "20", "20keV", "20000 eV"),
    *forms("paganin", 50, 50, 50.0, "50", np.int64(50), **PHASE),
    *choices("units", "pixel", "cm", pixel_size=2e-6),
    *forms("rings", 1, True, np.True_, 1),
    *forms("rings", 0.7, 0.7, "0.7", np.float32(0.7)),
    *forms("rings", None, np.False_, 0, 0.0),
    *forms("ring_strength", 2, 2, 2.0, "2", np.float64(2), key="rings"),
    *forms("ring_strength", 2, 2, key="rings", rings=True),
    *switch("zingers"),
    *choices("method", "direct", "fourier"),
    *choices("interpolation", "linear", "nearest", "oversample4"),
    *choices("filter", "ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen", "none"),
    *forms("filter", "none", None),
    *forms("filter", "hann", np.str_("hann")),
    *choices("pad", "edge", "zero"),
    *choices("dtype", "f32", "u16", "u8"),
    *forms("range", [-0.1, 0.2], "-0.1:0.2", (-0.1, 0.2), [-0.1, 0.2], dtype="u16"),
    *forms("range", [-0.1, 0.2], slice(-0.1, 0.2), tuple(np.float32([-0.1, 0.2])), dtype="u16"),
    *forms("range", [0, 1], (0, 1), range(1), span(0, 1), dtype="u8"),
]


@pytest.fixture
def sources():
    exchange()
    turned, every = attenuation().swapaxes(0, 1), np.concatenate([DARKS, FLATS, COUNTS])
    for name, array in {"counts": COUNTS, "f": FLATS, "d": DARKS, "all": every}.items():
        np.save(name, array)
    np.save("depth", attenuation())
    np.save("turned", np.ascontiguousarray(turned))
    np.savetxt("keys.txt", [2] * len(DARKS) + [1] * len(FLATS) + [0] * len(COUNTS), "%d")
    np.savetxt("angles.txt", DEGREES)


def record_of(options):
    given = {"input": "scan.h5", "output": "out.npy", "center": 19.5, "device": "cpu"}
    backray.recon(**given | options)
    return opened("out.npy")[1]


def assert_parameters(record, expected):
    for name, value in (DEFAULTS | {"center": 19.5} | expected).items():
        # Lengths are multiplied by their unit, which may round.
        value = pytest.approx(value, rel=1e-12, abs=0) if isinstance(value, float) else value
        assert record["parameters"][name] == value, name


@pytest.mark.parametrize(("options", "expected"), FORMS)
def test_each_form_of_an_option_remains(options, expected):
    exchange()
    assert_parameters(record_of(options), expected)


@pytest.mark.usefixtures("sources")
@pytest.mark.parametrize(("options", "expected"), INPUT_FORMS)
def test_each_form_of_an_input_option_remains(options, expected):
    record = record_of(options)
    assert_parameters(record, expected)
    options = {"input": "scan.h5"} | options
    assert backray.info(**options) == record["scan"]
    if "air_columns" not in options:
        scan = backray.read(**options)
        assert scan.info == record["scan"]
        assert scan.projections.shape == (36, *record["shape"][:2])


@pytest.mark.parametrize("nothing", [None, False])
def test_none_and_false_leave_an_option_out(nothing):
    running = ["ring_strength", "preview", "memory", "shard", "resume", "overwrite"]
    options = dict.fromkeys([*DEFAULTS, *running], nothing) | {"input": exchange(), "center": 19.5}
    assert_parameters(record_of(options), {"filter": "none"} if nothing is None else {})


@pytest.mark.usefixtures("sources")
def test_the_command_records_each_flag():
    line = """recon scan.h5 -o first.npy --output out.npy --device cpu --memory 64MiB -q
        --data /exchange/data --flats f.npy --darks d.npy --entry exchange --angles -10:340
        --endpoint --angle-unit DEG --input-kind counts --air-columns :3 --layout projections
        --rows 2: --bin 2 --center 29.5 --half-acquisition --roi 2:12,4:24 --no-mask
        --pixel-size 2um --units cm --rings --ring-strength 2 --zingers --paganin 50
        --energy 20000eV --distance 2mm --method direct --interpolation nearest --filter hann
        --pad zero --dtype u8 --range -1:2"""
    command(*line.split())
    expected = {"data": "/exchange/data", "flats": "f.npy", "darks": "d.npy", "entry": "exchange"}
    expected |= {"angles": "-10:340", "angle_unit": "deg", "air_columns": span(0, 3), "bin": 2}
    expected |= {"layout": "projections", "rows": span(2, OPEN), "center": 29.5, "roi": ROI}
    expected |= {"pixel_size": 2e-6, "units": "cm", "rings": 2, "paganin": 50, "energy": 20.0}
    expected |= {"distance": 0.002, "interpolation": "nearest", "filter": "hann", "pad": "zero"}
    expected |= dict.fromkeys(("endpoint", "half_acquisition", "no_mask", "zingers"), True)
    assert_parameters(opened("out.npy")[1], expected | {"dtype": "u8", "range": [-1, 2]})


# These options are not recorded, so their effects show that they were understood.


@pytest.mark.parametrize(
    "shard", ["1/5", (1, 5), [1, 5], (np.int64(1), "5"), range(1, 5)], ids=repr
)
def test_each_form_of_a_shard_remains(shard):
    summary = backray.recon(exchange(), "out", center=19.5, device="cpu", shard=shard)
    assert (summary.computed, summary.complete) == (1, False)
    assert [path.name for path in Path().rglob("*.tif")] == ["slice_00001.tif"]


@pytest.mark.parametrize(
    ("enough", "too_little"),
    [(2**26, 64), (6.4e7, 64.0), (np.int64(2**26), np.int64(64)), ("64MiB", "64B"), ("1g", "1k")],
    ids=repr,
)
def test_each_form_of_memory_remains(enough, too_little):
    exchange()
    with pytest.raises(ValueError, match="memory"):
        record_of({"memory": too_little})
    assert record_of({"memory": enough})["shape"] == [5, 40, 40]


@pytest.mark.parametrize(("path", "yes"), [(str, True), (Path, np.True_)])
def test_each_form_of_a_path_and_a_switch_remains(path, yes):
    # A name that starts with a hyphen is no flag.
    scan, output = path(exchange("-scan.h5")), path("-out.npy")

    def computed(**options):
        return backray.recon(scan, output, center=19.5, device="cpu", **options).computed

    assert computed(preview=path("-out.png")) == 5
    assert Path("-out.png").read_bytes().startswith(b"\x89PNG")
    assert opened(output)[1]["parameters"]["input"] == "-scan.h5"
    with pytest.raises(FileExistsError):
        computed()
    assert (computed(resume=yes), computed(overwrite=yes)) == (0, 5)
    assert backray.info(scan)["shape"] == list(backray.read(scan).projections.shape) == [36, 5, 40]


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"centre": 19.5}, TypeError),
        ({"rows": slice(0, 4, 2)}, ValueError),
        ({"rows": (3, 1)}, ValueError),
        ({"angles": DEGREES}, ValueError),
        ({"center": float("nan")}, ValueError),
        ({"pixel_size": "2"}, ValueError),
        ({"filter": "sharp"}, ValueError),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else value.__name__,
)
def test_a_wrong_option_raises_what_it_did(options, kind):
    exchange()
    with pytest.raises(kind):
        record_of(options)


@pytest.mark.parametrize(
    ("function", "options"),
    [("info", {"center": 19.5}), ("read", {"rings": True}), ("read", {"air_columns": (0, 3)})],
)
def test_reading_takes_only_its_own_options(function, options):
    with pytest.raises(TypeError, match=next(iter(options))):
        getattr(backray, function)(exchange(), **options)
