"""A read is right, or it is an error."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

import backray
import beamline
from beamline import DRIFTED, drifting, fields, right
from support import (
    BINARY,
    COUNTS,
    DARKS,
    DEGREES,
    EXPECTED,
    FLATS,
    attenuation,
    check,
    command,
    exchange,
    recon,
    refused,
)

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and names")
PLAIN = ("--angles", "0:180", "--input-kind", "attenuation")
DEPTH = attenuation().astype("f4")


def tiffs(pattern, frames, first=0, **storage):
    for number, frame in enumerate(frames, first):
        path = Path(pattern.format(number))
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, frame, **storage)


@pytest.mark.parametrize("compression", ["zlib", "lzw"])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 128}, {"tile": (128, 48)}])
def test_a_damaged_stream_is_refused_whichever_rows_are_read(compression, layout):
    noise = np.random.default_rng(0).normal(0, 0.01, (36, 128, 40))
    tiffs("p{:02}.tif", (DEPTH[:, :1] + noise).astype("f4"), compression=compression, **layout)
    with open("p07.tif", "r+b") as file:
        file.seek(9000)
        file.write(bytes(4096))
    assert "p07.tif: it is damaged" in refused(".", *PLAIN, "--rows", "1:2")


@pytest.mark.parametrize(
    "storage",
    [
        {"bitspersample": 12},
        {"bitspersample": 10, "rowsperstrip": 2},
        {"bitspersample": 14, "tile": (16, 16)},
        {"compression": "zlib", "predictor": True, "tile": (16, 16), "byteorder": ">"},
    ],
)
def test_packed_and_predicted_samples(storage):
    counts = np.random.default_rng(0).integers(1, 2 ** storage.get("bitspersample", 16), (9, 5, 37))
    tifffile.imwrite("a.tif", counts.astype("u2"), **storage)
    assert np.array_equal(backray.read("a.tif", input_kind="attenuation").projections, counts)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_floating_point_predictor(dtype, order):
    storage = {"compression": "zlib", "predictor": True, "tile": (16, 16), "byteorder": order}
    tifffile.imwrite("a.tif", DEPTH.astype(dtype), **storage)
    assert np.array_equal(backray.read("a.tif", input_kind="attenuation").projections, DEPTH)


def test_what_a_description_says_of_the_shape():
    tifffile.imwrite("a.tif", DEPTH, truncate=True)
    check(recon("a.tif", *PLAIN))
    tifffile.imwrite("a.ome.tif", DEPTH, metadata={"axes": "TYX", "PhysicalSizeXUnit": "µm"})
    check(recon("a.ome.tif", *PLAIN))
    twice = np.stack([DEPTH, DEPTH], 1)
    for name, storage, words in [
        ("b.ome.tif", {"metadata": {"axes": "TCYX", "PhysicalSizeXUnit": "µm"}}, "2 channels"),
        ("b.tif", {"imagej": True, "metadata": {"axes": "TZYX"}}, "36 times and 2 z"),
        ("c.tif", {"metadata": {"axes": "ZCYX"}}, "2 channels"),
    ]:
        tifffile.imwrite(name, twice, **storage)
        assert words in refused(name, *PLAIN)


@pytest.mark.parametrize("angle", ["{:g}", "{:.3f}", "{:.0f}"])
def test_names_with_an_angle_and_then_an_index(angle):
    order = np.arange(36) * 23 % 36
    for index, own in enumerate(order):
        tiffs(
            f"scan/brick_{angle.format(DEGREES[own] * 1.1 - 20)}_{index:03}.tif",
            DEPTH[own : own + 1],
        )
    np.savetxt("log.txt", DEGREES[order])
    for source in ("scan", "scan/brick_*.tif"):
        check(recon(source, "--angles", "log.txt", "--input-kind", "attenuation"))
    next(Path("scan").glob("*_017.tif")).unlink()
    assert "number 17 is missing" in refused("scan", *PLAIN)


@pytest.mark.parametrize(
    ("before", "after", "first"),
    [
        ("Flat_Before/RUN732_pot_Flat_Before_{}", "Flat_After/RUN735_pot_Flat_After_{}", 0),
        ("flats/flat_1_{}", "flats/flat_2_{}", 0),
        ("flats/flat_{}", "flats/flat_{}", 100),
        ("flats/pre_flat{}", "flats/post_flat{}", 0),
    ],
)
def test_each_series_of_flats_is_kept_apart(before, after, first):
    tiffs("scan/Tomo/RUN734_pot_Tomo_{}.tif", DRIFTED)
    tiffs(f"scan/{before}.tif", fields(drifting(0), 3))
    tiffs(f"scan/{after}.tif", fields(drifting(1), 5), first)
    for run, name in (731, "Dark_Before"), (736, "Dark_After"):
        tiffs(f"scan/{name}/RUN{run}_pot_{name}_{{}}.tif", beamline.DARKS)
    right("scan", "--angles", "0:180")
    darks = ("--darks", "scan/Dark_Before", "--darks", "scan/Dark_After")
    right("scan/Tomo", "--angles", "0:180", "--flats", "scan/[Ff]lat*/*.tif", *darks)


def test_flats_that_are_given_several_times():
    for name, share in ("a", 0), ("b", 0.5), ("c", 1):
        np.save(name, fields(drifting(share)))
    flats = ["a.npy", "b.npy", "c.npy"]
    right(beamline.exchange(DRIFTED), *(f"--flats={name}" for name in flats))
    backray.recon("scan.h5", "again.npy", flats=flats, center=beamline.AXIS, device="cpu")
    assert Path("again.npy.json").read_text() == Path("out.npy.json").read_text()


@pytest.mark.parametrize("pattern", ["scan[1]", "scan[1]/*.tif", "s*/p[1]_*.tif", "**/p[1]*"])
def test_brackets_that_exist_are_taken_as_they_are(pattern):
    tiffs("scan[1]/p[1]_{}.tif", DEPTH)
    tiffs("scan1/q_{}.tif", 2 * DEPTH)
    check(recon(pattern, *PLAIN))


def virtual(sources, layout_of):
    """A scan whose frames are a virtual dataset of these arrays, each in a file."""
    layout = h5py.VirtualLayout(COUNTS.shape, "u2", None)
    Path("raw").mkdir(exist_ok=True)
    for number, values in enumerate(sources):
        with h5py.File(f"raw/{number}.h5", "w") as file:
            file["frames"] = values
        layout[layout_of(number)] = h5py.VirtualSource(f"raw/{number}.h5", "frames", values.shape)
    with h5py.File(exchange(), "a") as file:
        del file["exchange/data"]
        file.create_virtual_dataset("exchange/data", layout, 7000)
    return "scan.h5"


@linux
def test_more_sources_than_may_be_open():
    import resource

    places = [(k, slice(None), slice(x, x + 10)) for k in range(36) for x in range(0, 40, 10)]
    scan = virtual([COUNTS[place] for place in places], places.__getitem__)
    line = ("recon", scan, "-o", "out.npy", "--device", "cpu", "--center", 19.5)
    limit = 48 + 2 * os.cpu_count()
    command(*line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    check(np.load("out.npy"))


def test_sources_that_interleave_leave_a_gap_or_end_early():
    check(recon(virtual([COUNTS[k::3].astype("i4") for k in range(3)], lambda k: np.s_[k::3])))
    places = [np.s_[..., :30], np.s_[..., 31:]]
    virtual([COUNTS[place] for place in places], places.__getitem__)
    line = ("recon", "scan.h5", "-o", "gap.npy", "--device", "cpu", "--center", 19.5)
    assert "180 bad pixels" in command(*line).stderr
    with h5py.File("raw/1.h5", "w") as file:
        file["frames"] = COUNTS[:30, :, 31:]
    assert "raw/1.h5::frames is smaller" in refused("scan.h5")


def test_sources_under_a_prefix(monkeypatch):
    virtual([COUNTS], lambda _: np.s_[:])
    Path("moved").mkdir()
    os.rename("raw", "moved/raw")
    assert "missing" in refused("scan.h5")
    for prefix in (os.path.abspath("moved"), "${ORIGIN}/moved"):
        monkeypatch.setenv("HDF5_VDS_PREFIX", prefix)
        check(recon("scan.h5"))


def test_a_file_that_its_writer_has_not_closed():
    with h5py.File("scan.h5", "w", libver="latest", userblock_size=8192) as file:
        file["exchange/data_white"], file["exchange/data_dark"] = FLATS, DARKS
        grown = [
            (
                file.create_dataset(
                    f"exchange/{name}", data=own[:0], maxshape=(None, *own.shape[1:])
                ),
                own,
            )
            for name, own in (("data", COUNTS), ("theta", DEGREES))
        ]
        file.swmr_mode = True
        for dataset, values in grown:
            dataset.resize(36, 0)
            dataset[:] = values
            dataset.flush()
        shutil.copy("scan.h5", "open.h5")
    check(recon("open.h5"))
    check(recon("scan.h5"))


@linux
def test_names_that_are_not_utf_8():
    name = os.fsdecode(b"b\xe9ton")
    tiffs(f"{name}/{name}_{{}}.tif", COUNTS)
    np.save(f"{name}_flats", FLATS)
    with h5py.File(exchange(f"{name}.h5"), "a") as file:
        file[b"\xb5m"] = file[b"exchange/\xb5m"] = 1
    check(recon(f"{name}.h5"))
    options = {"flats": f"{name}_flats.npy", "darks": f"{name}.h5::/exchange/data_dark"}
    check(
        recon(f"{name}/{name}_*.tif", "--angles=0:180", *(f"--{k}={v}" for k, v in options.items()))
    )
    backray.recon(name, f"{name}.npy", angles="0:180", center=19.5, device="cpu", **options)
    check(np.load(f"{name}.npy"), EXPECTED)


@pytest.mark.parametrize("change", ["rewritten", "rewritten with its date", "truncated"])
def test_an_input_that_changes_during_the_run(slow_scan, change):
    shutil.copy(slow_scan, "scan.h5")
    line = ["recon", "scan.h5", "-o", "out", "--device", "cpu", "--memory", "16MiB"]
    process = subprocess.Popen([BINARY, *line], stderr=subprocess.PIPE, text=True)
    while not Path("out.partial/shard-0.log").exists():
        time.sleep(0.002)
    before = os.stat("scan.h5")
    with open("scan.h5", "r+b") as file:
        file.seek(before.st_size // 2)
        file.truncate() if change == "truncated" else file.write(b"\x10" * 200_000)
    if "date" in change:
        os.utime("scan.h5", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "the input was changed during the run" in process.communicate(timeout=100)[1]
    assert (process.returncode, os.listdir()) == (1, ["scan.h5"])


def series(names, images, **options):
    Path("scan").mkdir()
    for name, image in zip(names, images, strict=True):
        tifffile.imwrite(f"scan/{name}.tif", image, metadata=None, **options)
    return backray.read("scan", input_kind="attenuation")


NUMBERED = np.arange(901 * 16, dtype="f4").reshape(901, 2, 8)


def test_an_angles_decimals_do_not_count_the_files():
    scan = series([f"p_{k * 180 / 901:07.3f}" for k in range(901)], NUMBERED)
    assert np.array_equal(scan.projections, NUMBERED)


def test_angles_in_names_are_sorted_as_numbers():
    scan = series([f"p_{k / 4 - 2.5}" for k in range(20)], NUMBERED[:20])
    assert np.array_equal(scan.projections, NUMBERED[:20])


def test_two_numbers_that_count_the_files_differently():
    with pytest.warns(Warning, match="two numbers count"):
        series([f"p_{k * 7 % 20}_{k}" for k in range(20)], NUMBERED[:20])


@pytest.mark.parametrize(
    "text", ['{"shape": [20, 2, 8]}', '<OME><Pixels SizeC="2" SizeT="20" SizeX="8"/></OME>']
)
def test_single_pages_that_describe_the_whole_set(text):
    scan = series([f"p_{k}" for k in range(20)], NUMBERED[:20], description=text)
    assert np.array_equal(scan.projections, NUMBERED[:20])
