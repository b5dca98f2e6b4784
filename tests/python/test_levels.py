"""An integer type's range holds every voxel, unless it was given."""

import json
from pathlib import Path

import numpy as np
import pytest

import backray
from support import DEGREES, command, discs
from test_released import opened

FIXED = {"angles": "0:180", "input_kind": "attenuation", "center": 19.5, "device": "cpu"}
# With a shape of its own, only slices that are spread evenly are tried.
SHAPED = FIXED | {"volume_shape": (64, 40, 40)}
pytestmark = pytest.mark.filterwarnings("ignore::backray.Notice")


def grains():
    """A dense grain and a deep pore, each in a slice that no sample of 16 has."""
    lines = np.repeat(discs(40, np.radians(DEGREES), [(0, 0, 14, 0.01)])[:, None], 64, 1)
    lines[:, 20] += discs(40, np.radians(DEGREES), [(4, 2, 2, 0.2)])
    lines[:, 47] += discs(40, np.radians(DEGREES), [(-4, 2, 2, -0.05)])
    np.save("scan.npy", lines.astype("f4"))
    backray.recon("scan.npy", "exact.npy", **FIXED)
    return np.load("exact.npy")


def assert_whole(name, exact, top):
    levels, record = opened(name)
    low, high = record["range"]
    assert np.abs(low + levels * (high - low) / top - exact).max() < 0.51 * (high - low) / top
    assert high - low < 1.2 * np.ptp(exact)


@pytest.mark.parametrize("name", ["v", "v.npy", "v.tif", "v.h5", "v.zarr"])
@pytest.mark.parametrize(("dtype", "top"), [("u16", 65535), ("u8", 255)])
def test_no_voxel_is_clipped(name, dtype, top):
    exact = grains()
    summary = backray.recon("scan.npy", name, dtype=dtype, preview="v.png", **SHAPED)
    assert_whole(name, exact, top)
    assert list(summary.range) == opened(name)[1]["range"]
    assert (summary.computed, Path("v.png").exists()) == (64, True)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_shards_give_the_same_levels(order):
    exact = grains()
    backray.recon("scan.npy", "whole", dtype="u16", **SHAPED)
    done = [
        backray.recon("scan.npy", "v", dtype="u16", shard=(k, 3), **SHAPED).complete for k in order
    ]
    assert done == [False, False, True]
    assert_whole("v", exact, 65535)
    assert np.array_equal(opened("v")[0], opened("whole")[0])


def test_slices_are_computed_once_where_the_sample_has_their_range():
    command("simulate", "-o", "scan.h5", "--width", 48, "--rows", 80, "--angles", 72, "--noise")
    line = ("recon", "scan.h5", "-o", "v.npy", "--dtype", "u16", "--device", "cpu")
    assert "again" not in command(*line).stderr


def test_a_given_range_clips_and_says_so():
    grains()
    with pytest.warns(backray.Notice, match="clipped"):
        backray.recon("scan.npy", "v.npy", dtype="u8", range=(0, 0.02), **FIXED)
    assert json.loads(Path("v.npy.json").read_text())["range"] == [0, 0.02]


def test_a_spike_on_the_axis_costs_no_second_pass():
    lines = np.repeat(discs(40, np.radians(DEGREES), [(0, 0, 14, 0.01)])[:, None], 64, 1)
    lines[:, 20, 19] += 0.5
    lines[:, 47, 20] -= 0.5
    np.save("scan.npy", lines.astype("f4"))
    flags = ("--angles", "0:180", "--input-kind", "attenuation", "--center", 19.5)
    done = command("recon", "scan.npy", "-o", "v.npy", *flags, "--dtype", "u8", "--device", "cpu")
    assert "computed again" not in done.stderr
    backray.recon("scan.npy", "exact.npy", **FIXED)
    assert_whole("v.npy", np.load("exact.npy"), 255)
