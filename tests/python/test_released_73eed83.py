"""What the release 73eed83 stored still serves."""

import json
import os
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest

import backray
from support import command, error
from test_released import files, opened, unpack

SMALL = {"center": 15.5, "roi": "8:24,8:24", "device": "cpu"}
CONE = {"source_to_axis": "0.1mm", "direction": "forward"}

pytestmark = pytest.mark.filterwarnings("ignore::backray.Notice")


@pytest.fixture(autouse=True)
def volumes(scratch):
    unpack("73eed83.tar.xz")


def nexus(name):
    with h5py.File(name) as file:
        return file["entry/data/data"][:], json.loads(file["entry/backray/record/data"][()])


def test_settings_and_records_repeat_their_runs():
    # It has rings removed, which now come out otherwise.
    record = nexus("stored.nx")[1]
    backray.recon(output="keywords.nx", device="cpu", **record["parameters"])
    stored, again = nexus("keywords.nx")
    assert again["parameters"].items() >= record["parameters"].items()
    for source in ("settings.toml", "stored.nx"):
        given = ("--settings", source, "--center", 15.5, "--device", "cpu", "--overwrite")
        command("recon", "scan.h5", "-o", "again.npy", *given)
        assert error(np.load("again.npy"), stored) < 1e-5
    command("recon", "scan.h5", "-o", "solved.npy", "--settings", "solved.mrc", "--device", "cpu")
    assert error(np.load("solved.npy"), mrcfile.read("solved.mrc")) < 1e-5


def test_a_finished_volume_needs_no_more_work():
    before = files(".")
    levels = backray.recon("scan.h5", "levels.npy", dtype="u16", resume=True, **SMALL)
    assert levels.computed == 0
    assert files(".") == before
    again = {"device": "cpu", "center": 15.5, "resume": True, "compress": True}
    with pytest.warns(backray.Notice, match="corrected"):
        assert (
            backray.recon("scan.h5", "stored.nx", settings="settings.toml", **again).computed == 4
        )


@pytest.mark.parametrize(
    ("scan", "name", "options"),
    [("spots.h5", "clipped.npy", {"dtype": "u16"}), ("cone.h5", "cone.tif", CONE)],
)
def test_a_corrected_volume_is_computed_again(scan, name, options):
    assert backray.recon(scan, name, resume=True, **SMALL, **options).computed == 24
    backray.recon(scan, f"again-{name}", **SMALL, **options)
    assert np.array_equal(opened(name)[0], opened(f"again-{name}")[0])


def test_a_corrected_volume_that_was_edited_since_is_kept():
    volume = np.load("clipped.npy")
    volume[0, 0, 0] += 1
    np.save("clipped.npy", volume)
    os.utime("clipped.npy", (Path("clipped.npy.json").stat().st_mtime + 60,) * 2)
    before = Path("clipped.npy").read_bytes()
    with pytest.raises(FileExistsError, match="changed since"):
        backray.recon("spots.h5", "clipped.npy", dtype="u16", resume=True, **SMALL)
    assert Path("clipped.npy").read_bytes() == before


@pytest.mark.parametrize(
    ("scan", "name", "options", "computed"),
    [
        ("scan.h5", "half", {"dtype": "u16"}, [0, 12]),
        ("scan.h5", "half.zarr", {"rings": True}, [12, 12]),
        ("cone.h5", "half-cone", CONE, [12, 12]),
    ],
)
def test_shards_are_resumed_unless_they_were_corrected(scan, name, options, computed):
    options = SMALL | options
    shards = [backray.recon(scan, name, shard=(k, 2), resume=True, **options) for k in range(2)]
    assert [summary.computed for summary in shards] == computed
    backray.recon(scan, "whole.npy", **options, range=shards[1].range)
    assert error(opened(name)[0].astype(float), np.load("whole.npy").astype(float)) < 1e-5


def test_a_single_file_is_resumed():
    assert 0 < backray.recon("scan.h5", "half.tif", resume=True, **SMALL).computed < 24
    backray.recon("scan.h5", "whole.npy", **SMALL)
    assert error(opened("half.tif")[0], np.load("whole.npy")) < 1e-5
