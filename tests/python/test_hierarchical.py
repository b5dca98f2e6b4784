"""The hierarchical method beside the direct one."""

import numpy as np
import pytest

import backray
from support import command, error, recon

SIDE, ROWS, VIEWS = 128, 40, 1024
THETA = np.arange(VIEWS) * 2 * np.pi / VIEWS


def both(projections, **beam):
    beam |= {"source_to_axis": 3.0 * SIDE, "pixel_size": 1.0, "device": "cpu"}
    methods = ("hierarchical", "direct")
    return [backray.fbp(projections, THETA, method=method, **beam) for method in methods]


@pytest.mark.parametrize("more", [(), ("--tilt", 1)])
def test_a_phantom_is_within_a_percent(more):
    beam = ("--source-to-axis", "1152mm", "--pixel-size", "1mm", *more)
    shape = ("--width", 384, "--rows", 16, "--angles", VIEWS, "--full-turn")
    command("simulate", "-o", "scan.h5", *shape, *beam)
    job = ("scan.h5", *beam, "--as-given", "--center", 191.5, "--direction", "forward")
    job += ("--roi", "0:384,128:256")
    assert 1e-5 < error(recon(*job, "--method", "hierarchical"), recon(*job)) < 0.01


def test_beads_keep_their_peaks_at_a_tiles_middle_and_at_its_corner():
    z, y, x = np.indices((ROWS, SIDE, SIDE))
    places = [(20, 64, 64), (20, 48, 48), (6, 32, 96), (33, 80, 112), (31, 64, 16), (8, 103, 39)]
    # Two pixels wide at half their height.
    beads = sum(0.5 ** ((z - k) ** 2 + (y - i) ** 2 + (x - j) ** 2) for k, i, j in places)
    A = backray.Projector((ROWS, SIDE), THETA, source_to_axis=384, pixel_size=1, device="cpu")
    merged, direct = both(A(beads))
    assert all(0.92 < merged[place] / direct[place] < 1.04 for place in places)


def test_noise_shows_no_tiles():
    volumes = both(np.random.default_rng(0).normal(size=(VIEWS, ROWS, SIDE)))
    inner = [volume[6:-6, 31:96, 31:96] for volume in volumes]
    for measure in (lambda part: part[..., 1:], lambda part: np.diff(part, axis=2)):
        merged, direct = (measure(part).std((0, 1)).reshape(2, 32).mean(0) for part in inner)
        assert np.ptp(merged / direct) < 0.03


def test_views_that_cannot_be_merged_are_backprojected_directly(caplog):
    caplog.set_level("INFO")
    projections, theta = np.random.default_rng(0).normal(size=(32, 3, 64)), THETA[::32]
    for beam in ({}, {"source_to_axis": 200, "pixel_size": 1}):
        caplog.clear()
        found = backray.fbp(projections, theta, method="hierarchical", device="cpu", **beam)
        assert "so the direct method is used" in caplog.text
        assert np.array_equal(found, backray.fbp(projections, theta, device="cpu", **beam))
