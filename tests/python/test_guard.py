"""Nothing of the user's is replaced unasked, and no input ever is."""

import os
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr

import backray
from support import COUNTS, EXPECTED, FLATS, check, command, exchange, recon, refusal
from test_resume import contents

FIXED = ("--device", "cpu", "--center", 19.5)
FORMATS = ["v", "v.zarr", "v.npy", "v.tif", "v.mrc", "v.h5", "v.nx"]


def linked(file):
    file["exchange"] = h5py.ExternalLink("a_1.h5", "/exchange")


def virtual(file):
    layout = h5py.VirtualLayout(COUNTS.shape, "u2")
    layout[:] = h5py.VirtualSource("a_1.h5", "exchange/data", COUNTS.shape)
    file.create_virtual_dataset("exchange/data", layout)


def broken(file):
    linked(file)
    file["exchange2/data"] = COUNTS


def unused(file):
    file["exchange/data"], file["exchange/data_white"] = COUNTS, FLATS
    file["calibration"] = h5py.ExternalLink("a_1.h5", "/exchange")


@pytest.mark.parametrize("fill", [linked, virtual, broken, unused])
def test_a_batch_spares_what_another_scan_leads_to(fill):
    before = Path(exchange("a_1.h5")).read_bytes()
    with h5py.File("b.h5", "w") as file:
        fill(file)
    line = ("recon", exchange("a.h5"), "b.h5", "-o", "{name}_1.h5", "--overwrite", *FIXED)
    assert "never overwritten" in command(*line, status=1).stdout
    assert Path("a_1.h5").read_bytes() == before


def test_a_batch_spares_what_another_scan_names():
    np.save("b_flats.npy", FLATS), np.save("b_flats_flats.npy", FLATS)
    scans = exchange("b.h5"), exchange("c.h5")
    line = ("-o", "{name}_flats.npy", "--flats", "b_flats.npy", "--overwrite", *FIXED)
    command("recon", *scans, *line, status=1)
    assert np.array_equal(np.load("b_flats.npy"), FLATS)
    check(np.load("c_flats.npy"))


def test_settings_are_an_input_but_a_record_is_not():
    Path("v.npy.json").write_text('{"filter": "ramp"}')
    line = ("recon", exchange(), "-o", "v.npy", "--settings", "v.npy.json", "--overwrite", *FIXED)
    assert "never overwritten" in refusal(*line)
    os.remove("v.npy.json")
    recon("scan.h5", output="v.npy")
    command(*line)


@pytest.mark.parametrize("name", ["v.mrc", "v.mrc.json", "v.png"])
def test_resume_spares_a_file_of_the_users(name):
    Path(name).write_text("my notes")
    assert "exists already" in refusal(
        "recon", exchange(), "-o", "v.mrc", "--preview", "v.png", "--resume", *FIXED
    )
    with pytest.raises(FileExistsError):
        backray.recon("scan.h5", "v.mrc", preview="v.png", resume=True, center=19.5, device="cpu")
    assert Path(name).read_text() == "my notes"


def crop(name):
    part = EXPECTED[:, 4:20, 4:20].astype("f4")
    if name == "v":
        tifffile.imwrite("v/slice_00002.tif", part[2])
    elif name == "v.zarr":
        zarr.create_array("v.zarr/0", data=part[:2], overwrite=True)
    elif name in ("v.h5", "v.nx"):
        with h5py.File(name, "a") as file:
            path = "exchange/data" if name == "v.h5" else "entry/data/data"
            del file[path]
            file[path] = part
    elif name == "v.mrc":
        mrcfile.write(name, part, overwrite=True)
    else:
        (np.save if name == "v.npy" else tifffile.imwrite)(name, part)


@pytest.mark.parametrize("name", FORMATS)
def test_resume_spares_a_volume_that_was_cropped(name):
    recon(exchange(), output=name)
    crop(name)
    before = contents(name)
    assert "changed since" in refusal("recon", "scan.h5", "-o", name, "--resume", *FIXED)
    assert contents(name) == before


@pytest.mark.parametrize("name", FORMATS)
def test_resume_draws_a_lost_preview_and_keeps_another(name):
    line = ("recon", exchange(), "-o", name, "--preview", "{name}.png", "--dtype", "u16", *FIXED)
    command(*line)
    drawn = Path("scan.png").read_bytes()
    os.remove("scan.png")
    assert "; 0 computed" in command(*line, "--resume").stdout
    assert len(Path("scan.png").read_bytes()) == pytest.approx(len(drawn), rel=0.2)

    Path("scan.png").write_text("mine")
    whole = contents(name)
    last = max(Path(name).rglob("*0"), default=None) or max(
        Path(name).glob("*.tif"), default=Path(name)
    )
    shutil.rmtree(last) if last.is_dir() else os.truncate(last, last.stat().st_size - 900)
    assert "; 5 computed" in command(*line, "--resume").stdout
    assert (contents(name), Path("scan.png").read_text()) == (whole, "mine")


@pytest.mark.parametrize("name", ["a.stl", "a.PLY", "a.raw.gz", "~/vol", "~", "~anna/vol.h5"])
def test_a_name_that_promises_something_else_is_refused(name):
    refusal("recon", exchange(), "-o", name, *FIXED, status=2)
    assert os.listdir() == ["scan.h5"]


@pytest.mark.parametrize("name", ["a.stl/", "scan_0.5um", "try.v2", "my.slices", "~old"])
def test_other_names_are_folders(name):
    recon(exchange(), output=name)
    assert Path(name, "slice_00000.tif").exists()


def test_trials_spare_their_own_input():
    Path("d").mkdir()
    for number, frame in enumerate(COUNTS):
        tifffile.imwrite(f"d/center_{number:03}.tif", frame)
    line = ("center", "d", "--flats", 118, "--angles", "0:180", "--try", "19:21:1", "-o", "d")
    assert "never overwritten" in refusal(*line, "--overwrite")


@pytest.mark.parametrize(("name", "parts"), [("v", "*.tif"), ("v.zarr", "0/c/*/*/*")])
def test_resume_spares_a_slice_that_was_edited_in_place(name, parts):
    recon(exchange(), output=name)
    edited, *_, lost = sorted(Path(name).glob(parts))
    os.utime(edited, (time.time() + 60,) * 2)
    lost.unlink()
    assert "changed since" in refusal("recon", "scan.h5", "-o", name, *FIXED, "--resume")


def test_files_in_a_volume_or_a_workspace_that_are_the_users_are_kept():
    recon(exchange(), output="v.zarr")
    Path("v.zarr/0/notes.txt").write_text("mine")
    assert "0/notes.txt" in refusal("recon", "scan.h5", "-o", "v.zarr", *FIXED, "--overwrite")
    Path("v.npy.partial").mkdir()
    Path("v.npy.partial/volume").write_text("mine")
    assert "overwrite" in refusal("recon", "scan.h5", "-o", "v.npy", *FIXED)
    assert Path("v.npy.partial/volume").read_text() == "mine"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it watches glibc's allocator")
def test_a_job_leaves_its_hosts_allocator_as_it_was():
    # A limit that was set with mallopt no longer rises when a large block is freed.
    code = """
import ctypes, backray
backray.recon("scan.h5", "v.npy", center=19.5, device="cpu", memory="64MiB")
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_size_t
is_mapped = lambda block: ctypes.c_size_t.from_address(block - 8).value & 2
# Room that the job has freed is used up first.
for block in [libc.malloc(30 << 20) for _ in range(8)]:
    if is_mapped(block):
        libc.free(ctypes.c_size_t(block))
assert not is_mapped(libc.malloc(20 << 20))
"""
    exchange()
    # Dask's tests leave a limit in the environment.
    env = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    subprocess.run([sys.executable, "-c", code], check=True, env=env)
