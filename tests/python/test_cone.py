"""Cone beams, tilted axes and laminography, against balls whose projections are exact."""

import json
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile

import backray
import backray.dask
from support import command, error, refusal
from test_resume import contents
from test_scanners import NIKON
from xradia import zeiss

WIDTH, ROWS, AXIS = 96, 64, 49.3
# x, y, z and radius in voxels, and value.
BALLS = [(0, 0, 0, 27, 0.01), (12, 7, 5, 8, 0.02), (-14, -9, -8, 5, -0.006), (2, -18, 9, 4, 0.03)]
CONE = (
    "--source-to-axis",
    "22mm",
    "--source-to-detector",
    "88mm",
    "--detector-pixel-size",
    "0.4mm",
)
FULL = np.arange(150) * 2.4


def project(degrees, source=np.inf, tilt=0, lamino=0, axis=AXIS, balls=BALLS):
    """Follows each ray through the sample's own frame, where backray moves the voxels."""
    tilt, lamino = np.radians([tilt, lamino])
    rows, columns = np.mgrid[:ROWS, :WIDTH] - np.array([(ROWS - 1) / 2, axis])[:, None, None]
    a = (columns * np.cos(tilt) - rows * np.sin(tilt))[..., None]
    b = (columns * np.sin(tilt) + rows * np.cos(tilt))[..., None]
    frames = []
    for angle in np.radians(degrees):
        across, level = np.array(
            [[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0]]
        )
        along = level * np.cos(lamino) + np.array([0, 0, np.sin(lamino)])
        point = a * across + b * np.cross(across, along)
        ray = along + point / source
        ray /= np.linalg.norm(ray, axis=-1, keepdims=True)
        misses = [np.linalg.norm(np.cross(point - ball[:3], ray), axis=-1) for ball in balls]
        chords = [
            np.sqrt(np.maximum(b[3] ** 2 - d**2, 0)) for b, d in zip(balls, misses, strict=True)
        ]
        frames.append(sum(2 * ball[4] * chord for ball, chord in zip(balls, chords, strict=True)))
    return np.array(frames, "f4")


def misfit(volume):
    """The RMS error near the middle, away from surfaces, over the large ball's value."""
    z, y, x = np.indices(volume.shape) - (np.array(volume.shape)[:, None, None, None] - 1) / 2
    truth, smooth = 0, (abs(z) < 10) & (np.hypot(x, y) < 38)
    for bx, by, bz, radius, value in BALLS:
        distance = np.sqrt((x - bx) ** 2 + (y + by) ** 2 + (z - bz) ** 2) - radius
        truth, smooth = truth + value * (distance < 0), smooth & (abs(distance) > 2)
    return np.sqrt(np.mean((volume - truth)[smooth] ** 2)) / BALLS[0][4]


def save(degrees, frames, noise=0.003):
    np.save(
        "scan.npy", frames + np.random.default_rng(0).normal(0, noise, frames.shape).astype("f4")
    )
    np.savetxt("angles.txt", degrees)
    return (
        "scan.npy",
        "--angles",
        "angles.txt",
        "--angle-unit",
        "deg",
        "--input-kind",
        "attenuation",
    )


def run(scan, *options):
    done = command("recon", *scan, "-o", "out.npy", "--device", "cpu", "--overwrite", *options)
    return np.load("out.npy"), json.loads(Path("out.npy.json").read_text()), done.stderr


@pytest.mark.parametrize(
    ("degrees", "sign", "axis", "options"),
    [
        (FULL, 1, AXIS, ()),
        (np.linspace(0, 360, 141), -1, AXIS, ()),
        (np.arange(30, 240, 1.5), -1, AXIS, ()),
        (FULL, -1, 14.6, ("--half-acquisition",)),
    ],
    ids=["full", "reverse", "short", "offset"],
)
def test_the_centre_and_the_direction_are_found(degrees, sign, axis, options):
    scan = save(degrees, project(sign * degrees, 220, axis=axis), 0.001)
    volume, record, said = run(scan, *CONE, *options)
    assert record["center"] == pytest.approx(axis, abs=0.15)
    assert record["direction"] == {1: "forward", -1: "reverse"}[sign]
    assert record["voxel_size_m"] == pytest.approx(1e-4)
    assert misfit(volume) < 0.04
    assert "warning" not in said


@pytest.mark.parametrize(
    ("degrees", "source", "tilt"),
    [
        (FULL, 220, 1.7),
        (FULL, np.inf, -6),
        (np.arange(150) * 1.2, np.inf, 2),
        (np.arange(0, 215, 1.5), 220, -1),
    ],
    ids=["cone", "steep", "half turn", "short"],
)
def test_the_tilt_is_found(degrees, source, tilt):
    scan = save(degrees, project(degrees, source, tilt), 0.001)
    volume, record, _ = run(scan, "--tilt", "auto", *CONE * (source == 220))
    assert (record["tilt"], record["center"]) == pytest.approx((tilt, AXIS), abs=0.1)
    assert misfit(volume) < 0.04


def test_a_tilt_is_named_and_measured():
    scan = save(FULL, project(FULL, tilt=2.5))
    done = command("center", *scan, "--json")
    assert "a tilt of 2.5" in done.stderr
    assert json.loads(done.stdout)["tilt"] == pytest.approx(2.5, abs=0.1)
    assert run(save(FULL, project(FULL, 220, 2)), *CONE)[1]["tilt"] == pytest.approx(2, abs=0.1)
    round_sample = save(FULL, project(FULL, balls=BALLS[:1]))
    assert "do not show --tilt" in refusal("center", *round_sample, "--tilt", "auto")


def test_laminography_puts_a_ball_in_its_place():
    balls = [(15, -8, 3, 4, 0.1), (-20, 5, -2, 3, 0.1)]
    scan = save(FULL, project(FULL, tilt=1, lamino=30, balls=balls))
    volume, record, said = run(scan, "--lamino", 30, "--tilt", "auto")
    assert (record["tilt"], record["center"]) == pytest.approx((1, AXIS), abs=0.1)
    core = np.argwhere(volume[:, :, 48:] > 0.05).mean(0) + [0, 0, 48]
    assert core == pytest.approx([31.5 + 3, 47.5 + 8, 47.5 + 15], abs=0.3)
    # The rays leave a cone of directions out, which takes 1 - cos φ of a ball's value.
    assert volume[34, 55, 62] == pytest.approx(0.1 * np.cos(np.radians(30)), rel=0.05)
    assert "the forward direction" in said


def test_gaps_are_bridged_and_too_short_a_scan_is_told():
    degrees = np.r_[0:60:2, 80:150:2, 172:360:2]
    volume, _, said = run(save(degrees, project(degrees, 220), 0), *CONE)
    assert misfit(volume) < 0.04
    assert "warning" not in said
    said = run(save(FULL[:75], project(FULL[:75], 220), 0), *CONE, "--center", AXIS)[2]
    # The nearer edge is 45.7 columns from the axis, which makes a fan of 23.5°.
    assert "23° short" in said


def test_what_is_doubtful_or_impossible_is_said():
    assert "--beam is obeyed" in run(save(FULL, project(FULL, 220)), "--beam", "parallel")[2]
    assert "cone" not in run(save(FULL, project(FULL)))[2]
    scan = save(FULL[:30], project(FULL[:30], 220))
    assert run(scan, *CONE, "--center", AXIS)[1]["direction"] == "forward"
    for options, cause, status in [
        ((*CONE, "--as-given", "--projections", "0:10"), "no ray has an opposite", 1),
        ((*CONE, "--method", "fourier"), "--method fourier cannot reconstruct a cone beam", 2),
        (CONE[:2], "--pixel-size", 1),
        (CONE[2:], "needs --source-to-axis", 2),
        ((*CONE, "--source-to-detector", "2mm"), "cannot be less", 2),
        (("--source-to-axis", "1mm", "--pixel-size", "0.1mm"), "10.0 voxels", 1),
        (("--tilt", "80"), "45", 1),
    ]:
        assert cause in refusal("recon", *scan, "-o", "no.npy", *options, status=status)
    shown = command("info", *scan, *CONE).stdout
    assert "22 mm (given)" in shown
    assert "100 um (the detector's pixel over the magnification)" in shown


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_arrays_files_and_dask_agree(device):
    frames, theta = project(FULL, 220, 1)[::2], np.radians(FULL[::2])
    beam = {"source_to_axis": 0.022, "pixel_size": 1e-4, "tilt": np.radians(1)}
    assert backray.find_center(frames, theta, **beam) == pytest.approx(AXIS, abs=0.15)
    volume = backray.fbp(frames, theta, AXIS, device=device, **beam)
    lazy = backray.dask.fbp(da.from_array(frames, (75, 32, 96)), theta, AXIS, device=device, **beam)
    assert np.array_equal(lazy.compute(scheduler="synchronous"), volume)
    options = (*CONE, "--tilt", 1, "--center", AXIS, "--device", device, "--direction", "forward")
    part = run(save(FULL[::2], frames, 0), *options, "--rows", "37:50", "--roi", "5:60,20:90")[0]
    assert error(part, volume[37:50, 20:90, 5:60]) < 1e-5


def test_binning_units_and_a_corner_of_air():
    drift = np.linspace(0.8, 1.3, len(FULL))[:, None, None]
    scan = save(FULL, 5000 * drift * np.exp(-project(FULL, 220)), 0)[:3]
    options = (*CONE, "--air-region", "0:6,0:6")
    assert misfit(run(scan, *options)[0]) < 0.04
    binned = run(scan, *options, "--bin", 2, "--units", "cm")[0]
    assert binned[15:17, 28:31, 26:30].mean() == pytest.approx(0.01 / 0.01, rel=0.02)


def test_shards_and_budgets_change_no_byte():
    beam = ("--source-to-axis", "0.4mm", "--direction", "reverse", "--tilt", 0.5)
    command(
        "simulate",
        "-o",
        "scan.h5",
        "--width",
        80,
        "--rows",
        50,
        "--angles",
        120,
        "--full-turn",
        *beam,
    )
    line = (
        "recon",
        "scan.h5",
        *beam[:2],
        "--tilt",
        "auto",
        "--rings",
        "--dtype",
        "u16",
        "--device",
        "cpu",
    )
    command(*line, "-o", "whole")
    record = json.loads(Path("whole/backray.json").read_text())
    assert (record["direction"], record["tilt"]) == ("reverse", pytest.approx(0.5, abs=0.1))
    for shard in range(3):
        command(*line, "-o", "parts", "--shard", f"{shard}/3", "--memory", "2MiB")
    assert contents("parts") == contents("whole")


def test_a_nikon_folder_needs_no_option():
    changes = {"X=40": f"X={WIDTH}", "Y=5": f"Y={ROWS}", "=0.1": "=0.4", "=50.0": "=22"}
    changes |= {"=200.0": "=88", "=120": "=60000", "=36": "=150", "=10.0": "=2.4"}
    text = NIKON
    for old, new in changes.items():
        text = text.replace(old, new)
    Path("scan").mkdir()
    Path("scan/part.xtekct").write_text(text)
    for number, frame in enumerate(project(-FULL, 220), 1):
        tifffile.imwrite(f"scan/part_{number:04}.tif", (60000 * np.exp(-frame)).astype("u2"))
    assert misfit(run(["scan"])[0]) < 0.04


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_zeiss_file_has_its_shifts_taken_out(device):
    shifts = np.random.default_rng(1).integers(-3, 4, (2, len(FULL)))
    moved = map(np.roll, project(FULL, 220), -shifts[::-1].T, [(0, 1)] * len(FULL))
    streams = {
        "ImageInfo/pixelsize": 100.0,
        "ImageInfo/Angles": FULL,
        "ImageInfo/StoRADistance": [-22.0] * len(FULL),
        "ImageInfo/DtoRADistance": [66.0] * len(FULL),
        "Alignment/X-Shifts": shifts[0] * 1.0,
        "Alignment/Y-Shifts": shifts[1] * 1.0,
    }
    scan = zeiss(streams, 120 * np.exp(-np.array(list(moved))))
    volume, record, _ = run([scan], "--device", device)
    assert record["center"] == pytest.approx(AXIS, abs=0.15)
    # The shifts take three more rows at each end out of some views.
    still = run(save(FULL, project(FULL, 220), 0), *CONE)[0]
    assert np.count_nonzero(volume) > 0.85 * np.count_nonzero(still)
    assert error(volume, still * (volume != 0)) < 0.01
