"""What is written, read back by other people's libraries."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

from support import EXPECTED, check, command, discs, exchange, recon, refusal


def load(name):
    """A volume, its record, and its voxel size in micrometres as the format itself gives it."""
    if name.endswith(".h5"):
        with h5py.File(name) as file:
            data = file["exchange/data"]
            return (
                data[:],
                json.loads(file["process/backray"][()]),
                data.attrs["element_size_um"][0],
            )
    if name.endswith(".zarr"):
        from ome_zarr.io import parse_url
        from ome_zarr.reader import Reader

        image = next(Reader(parse_url(name))())
        record = json.loads(Path(name, "zarr.json").read_text())["attributes"]["backray"]
        return (
            np.array(image.data[0]),
            record,
            image.metadata["coordinateTransformations"][0][0]["scale"][1],
        )
    if name.endswith(".npy"):
        record = json.loads(Path(f"{name}.json").read_text())
        return np.load(name), record, record["voxel_size_m"] * 1e6
    files = [name] if name.endswith(".tif") else sorted(Path(name).glob("*.tif"))
    record = json.loads(
        Path(f"{name}.json" if name.endswith(".tif") else f"{name}/backray.json").read_text()
    )
    with tifffile.TiffFile(files[0]) as file:
        assert not file.pages[0].is_tiled
        assert file.imagej_metadata["unit"] == "micron"
        return tifffile.imread(files), record, 1 / file.pages[0].get_resolution()[0]


@pytest.mark.parametrize("dtype", ["f32", "u16", "u8"])
@pytest.mark.parametrize("name", ["slices", "out.tif", "out.h5", "out.npy", "out.zarr"])
def test_every_format_and_type(name, dtype):
    recon(exchange(), "--dtype", dtype, "--pixel-size", "2.5um", "--units", "cm", output=name)
    volume, record, voxel = load(name)
    assert volume.dtype == {"f32": "f4", "u16": "u2", "u8": "u1"}[dtype]
    assert (voxel, record["units"], record["format"]) == (pytest.approx(2.5), "1/cm", 1)
    assert (record["parameters"]["filter"], record["center"]) == ("ramp", 19.5)
    if dtype == "f32":
        check(volume * 2.5e-4)
    else:
        low, high = record["range"]
        step = (high - low) / np.iinfo(volume.dtype).max
        assert np.abs(low + volume * step - EXPECTED / 2.5e-4).max() < 0.55 * step
        assert np.ptp(volume) > 0.85 * np.iinfo(volume.dtype).max
    assert set(os.listdir()) <= {"scan.h5", name, f"{name}.json"}


def test_a_record_repeats_its_run():
    import backray

    first = recon(
        exchange(),
        "--rows",
        "1:4",
        "--roi",
        "3:30,5:20",
        "--filter",
        "hann",
        "--rings",
        "--pixel-size",
        "1um",
    )
    options = json.loads(Path("out.npy.json").read_text())["parameters"]
    backray.recon(output="again.npy", device="cpu", **options)
    assert np.array_equal(np.load("again.npy"), first)


def test_clipping_is_counted():
    options = ("--dtype", "u8", "--range", "-0.01:0.02", "--device", "cpu", "--center", 19.5)
    assert "were clipped" in command("recon", exchange(), "-o", "out.npy", *options).stderr
    assert np.all(np.load("out.npy")[EXPECTED > 0.021] == 255)


def test_the_pyramid():
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Reader

    command("simulate", "-o", "scan.h5", "--width", 1030, "--rows", 2, "--angles", 8)
    for name in ("out.zarr", "out.npy"):
        command("recon", "scan.h5", "-o", name, "--device", "cpu", "--center", 514.5)
    levels = [np.array(level) for level in next(Reader(parse_url("out.zarr"))()).data]
    assert [level.shape[1] for level in levels] == [1030, 515, 258, 129, 65]
    assert np.array_equal(levels[0], np.load("out.npy"))
    assert np.allclose(levels[1], levels[0].reshape(2, 515, 2, 515, 2).mean((2, 4)), atol=1e-8)


def test_rows_and_regions():
    whole = recon(exchange())
    assert np.array_equal(recon("scan.h5", "--rows", "2:"), whole[2:])
    check(recon("scan.h5", "--rows", "1:2", "--roi", "3:30,11:17"), whole[1:2, 11:17, 3:30])
    assert recon("scan.h5", "--no-mask")[0, 0, 0] != 0
    recon("scan.h5", "--rows", "3:5", output="slices")
    assert sorted(os.listdir("slices")) == ["backray.json", "slice_00003.tif", "slice_00004.tif"]


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("method", ["direct", "fourier"])
@pytest.mark.parametrize(("width", "factor"), [(256, 2), (255, 2), (257, 3)])
def test_binning_keeps_places_and_values(device, method, width, factor):
    parts = [(50, -30, 20, 0.002), (-40.5, 60.25, 15, 0.004)]
    sinogram = discs(width, np.radians(np.arange(240) * 0.75), parts, 125.3)
    np.save("scan.npy", np.repeat(sinogram[:, None], 4, 1))
    options = (
        "--input-kind",
        "attenuation",
        "--angles",
        "0:180",
        "--center",
        125.3,
        "--method",
        method,
    )
    image = recon(
        "scan.npy", *options, "--bin", factor, "--pixel-size", "1cm", "--units", "cm", device=device
    )
    assert image.shape == (4 // factor, width // factor, width // factor)
    rows, columns = np.indices(image[0].shape) - (width // factor - 1) / 2
    for x, y, radius, value in parts:
        distance = np.hypot(columns * factor - x, rows * factor - y)
        weights = image[0] * (distance < radius + 9)
        assert np.average(columns, weights=weights) == pytest.approx(x / factor, abs=0.05)
        assert np.average(rows, weights=weights) == pytest.approx(y / factor, abs=0.05)
        assert image[0][distance < radius - 6].mean() == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize("name", ["slices", "out.tif", "out.h5", "out.npy", "out.zarr"])
def test_nothing_is_overwritten_unasked(name):
    line = (
        "recon",
        exchange(),
        "-o",
        name,
        "--device",
        "cpu",
        "--center",
        19.5,
        "--pixel-size",
        "1um",
    )
    command(*line)
    assert "--overwrite" in refusal(*line, "--rows", "0:2")
    assert "--overwrite" in refusal(*line, "--rows", "0:2", "--resume")
    check(load(name)[0])
    command(*line, "--rows", "0:2", "--overwrite")
    check(load(name)[0], EXPECTED[:2])


def test_inputs_and_other_peoples_files_are_never_overwritten():
    Path("data").mkdir()
    before = Path(exchange("data/scan.h5")).read_bytes()
    line = ("recon", "data/scan.h5", "--device", "cpu", "--center", 19.5, "--overwrite")
    for name in ("data/scan.h5", "data/../data/scan.h5", "data", "."):
        assert "is an input" in refusal(*line, "-o", name)
    assert "is an input" in refusal(*line, "-o", "out", "--preview", "data/scan.h5")
    command(*line, "-o", "out", "--preview", "out/look.png")
    command(*line, "-o", "out", "--preview", "out/look.png")
    Path("out/slice_00002_segmented.tif").write_text("years")
    assert "did not write" in refusal(*line, "-o", "out", "--preview", "out/look.png")
    assert Path("out/slice_00002_segmented.tif").exists()
    assert Path("data/scan.h5").read_bytes() == before
