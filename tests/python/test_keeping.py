"""Wherever a job keeps its rows between passes, and however it writes, the bits are the same."""

import sys
import tempfile
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr

from support import check, command, error, exchange, recon

CONE = ("--source-to-axis", "90mm", "--pixel-size", "0.1mm", "--direction", "forward")


def phase(device, output, *options):
    given = ("--paganin", 100, "--center", 60, "--device", device, "--overwrite", "-v")
    said = command("recon", "scan.h5", "-o", output, *given, *options).stderr
    return np.load(output), said


@pytest.mark.parametrize("options", [("--rings", "--zingers"), ("--dtype", "u16"), CONE])
def test_rows_that_stay_on_the_gpu_give_what_rows_in_a_file_give(options):
    shape = ("--width", 121, "--rows", 150, "--angles", 203, "--full-turn")
    command("simulate", "-o", "scan.h5", *shape, "--noise", "--stripes")
    options = (*options, "--roi", "30:90,30:90")
    kept, said = phase("gpu", "a.npy", *options)
    assert "on the GPU" in said
    spilt, said = phase("gpu", "b.npy", *options, "--memory", "12MiB")
    assert "temporary file" in said
    assert np.array_equal(kept, spilt)
    if "u16" not in options:
        assert np.array_equal(phase("gpu", "c.npy", *options, "--rows", "31:44")[0], kept[31:44])
        assert error(kept, phase("cpu", "d.npy", *options)[0]) < 2e-3


def test_frames_that_partly_fit_the_memory_are_partly_kept_there():
    shape = ("--width", 121, "--rows", 300, "--angles", 203)
    command("simulate", "-o", "scan.h5", *shape, "--noise")
    whole = phase("cpu", "a.npy", "--roi", "50:70,50:70")[0]
    parted, said = phase("cpu", "b.npy", "--roi", "50:70,50:70", "--memory", "44MiB")
    spilt = int(said.split("keeping ")[1].split()[0])
    assert 0 < spilt < 4 * 121 * 300 * 203 / 2**20 / 2
    assert np.array_equal(parted, whole)


READERS = {
    "npy": np.load,
    "tif": tifffile.imread,
    "mrc": mrcfile.read,
    "h5": lambda path: h5py.File(path)["exchange/data"][:],
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a RAM disk")
@pytest.mark.parametrize("ending", READERS)
def test_one_file_on_a_ram_disk(ending):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path = Path(folder, f"volume.{ending}")
        command("recon", exchange(), "-o", path, "--device", "cpu", "--center", 19.5)
        check(READERS[ending](path))
        recon("scan.h5", output=f"plain.{ending}")
        assert path.stat().st_size == Path(f"plain.{ending}").stat().st_size


@pytest.mark.skipif(sys.platform != "linux", reason="needs a RAM disk")
@pytest.mark.parametrize("dtype", ["f32", "u16", "u8"])
def test_slices_of_many_pieces_are_whole_in_every_format(dtype):
    np.save("wide.npy", np.random.default_rng(0).random((6, 2, 1101), "f4"))
    job = ("recon", "wide.npy", "--angles", "0:180", "--input-kind", "attenuation", "--no-mask")
    job += ("--center", 550, "--device", "cpu")
    command(*job, "-o", "exact.npy")
    expected = np.load("exact.npy")
    if dtype != "f32":
        job += ("--dtype", dtype, "--range", "-0.2:0.3")
        top = np.iinfo(f"uint{dtype[1:]}").max
        expected = np.clip((expected + 0.2) * top / 0.5, 0, top)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for name in ("a.npy", "a.zarr", "a"):
            command(*job, "-o", Path(folder, name))
        found = np.load(Path(folder, "a.npy"))
        assert np.abs(found - expected).max() <= (0 if dtype == "f32" else 0.52)
        assert np.array_equal(tifffile.imread(sorted(Path(folder, "a").glob("*.tif"))), found)
        levels = zarr.open(Path(folder, "a.zarr"), mode="r")
        assert np.array_equal(levels["0"][:], found)
        even = np.pad(found.astype("f8"), ((0, 0), (0, 1), (0, 1)), "edge")
        means = even.reshape(2, 551, 2, 551, 2).mean((2, 4))
        assert np.abs(levels["1"][:] - means).max() <= (1e-6 if dtype == "f32" else 0.5)
