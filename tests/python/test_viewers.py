"""MRC, NeXus and compressed volumes, as their usual readers see them."""

import io
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import zarr
from ome_zarr_models.v05.image import Image

from support import EXPECTED, check, command, exchange, refusal

FIXED = ("--device", "cpu", "--center", 19.5, "--pixel-size", "2um", "--units", "pixel")


def write(name, *options):
    command(
        "recon",
        exchange() if not Path("scan.h5").exists() else "scan.h5",
        "-o",
        name,
        *FIXED,
        *options,
    )
    return name


@pytest.mark.parametrize("dtype", ["f32", "u16"])
def test_mrc_is_valid(dtype):
    report = io.StringIO()
    assert mrcfile.validate(write("a.mrc", "--dtype", dtype), report), report.getvalue()
    with mrcfile.open("a.mrc") as file:
        assert file.voxel_size.item() == pytest.approx([2e4] * 3)
        assert np.array_equal(file.data, np.load(write("a.npy", "--dtype", dtype)))
        assert file.header.dmean == pytest.approx(file.data.mean(dtype="f8"))


@pytest.mark.parametrize("options", [(), ("--compress",)])
def test_nexus_leads_a_viewer_to_the_slices(options):
    with h5py.File(write("a.nx", "--rows", "1:5", *options)) as file:
        entry = file[file.attrs["default"]]
        plot = entry[entry.attrs["default"]]
        assert (entry.attrs["NX_class"], plot.attrs["NX_class"]) == ("NXentry", "NXdata")
        signal, axes = plot[plot.attrs["signal"]], [plot[name] for name in plot.attrs["axes"]]
        check(signal[()], EXPECTED[1:])
        assert tuple(map(len, axes)) == signal.shape
        assert (list(axes[0]), axes[0].attrs["units"]) == ([2, 4, 6, 8], "um")


def size(path):
    return sum(own.stat().st_size for own in Path(path).rglob("*") if own.is_file())


@pytest.mark.parametrize("dtype", ["f32", "u16"])
def test_compression_loses_nothing(dtype):
    kind = ("--dtype", dtype)
    expected = np.load(write("a.npy", *kind))
    with h5py.File(write("a.h5", *kind, "--compress")) as file:
        data = file["exchange/data"]
        assert np.array_equal(data[()], expected)
        assert data.id.get_storage_size() < 0.9 * expected.nbytes
    plain, packed = (
        zarr.open_group(write(name, *kind, *more), mode="r")
        for name, more in [("a.zarr", ()), ("b.zarr", ("--compress",))]
    )
    assert np.array_equal(packed["0"][:], expected)
    assert size("b.zarr/0") < 0.9 * size("a.zarr/0")
    for group in (plain, packed):
        assert Image.from_zarr(group).ome_attributes.multiscales[0].datasets[0].path == "0"


def test_shards_make_one_compressed_volume():
    for shard in ("1/2", "0/2"):
        write("a.zarr", "--compress", "--shard", shard)
    check(zarr.open_group("a.zarr")["0"][:])


@pytest.mark.parametrize("name", ["a.h5", "a.zarr", "a.mrc", "a.nx"])
def test_a_finished_volume_is_known_again(name):
    options = ("--compress",) * (name != "a.mrc")
    write(name, *options)
    again = command("recon", "scan.h5", "-o", name, *FIXED, *options, "--resume")
    assert "; 0 computed" in again.stdout
    assert not list(Path().glob("*.partial"))


def test_other_formats_refuse_compression():
    assert "--compress" in refusal("recon", exchange(), "-o", "a.npy", "--compress", status=2)
