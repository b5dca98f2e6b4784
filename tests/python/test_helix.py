"""Helices: from `--pitch`, from a table of views, and from a file's translations."""

import json

import numpy as np
import pytest

import backray
from beamline import hdf5
from poses import circle, misfit, project, rolled, turned
from support import command, error, info, refusal
from test_released import opened

SHAPE = 24, 64
DEGREES = np.arange(480) * 3.0
BALLS = [(0, 0, 0, 19, 0.01), (8, 5, 3, 5, 0.02), (-9, -6, -5, 4, -0.006)]
BALLS += [(12, -9, 24, 6, 0.02), (-10, 8, -25, 7, 0.015)]
VOLUME = ("--volume-shape", "56,56,56")
RAW = ("--input-kind", "attenuation", "--device", "cpu", "--overwrite", "-o", "out.npy")
MM = ("--pixel-size", "1mm")
CONE = ("--source-to-axis", "150mm")


def heights(pitch, degrees=DEGREES):
    return pitch * (degrees - degrees.mean()) / 360


def helix(pitch, way=1, parallel=False, **more):
    views = circle(way * np.radians(DEGREES), heights=heights(pitch), **more)
    if parallel:
        views[:, 2] = 0
        views *= [-1, -1, 0, 1, 1, 1, *[0.5] * 6]
    return views


def frames(views, parallel=False):
    return project(views, SHAPE, BALLS, parallel)


def run(*arguments):
    said = command("recon", *arguments, *RAW).stderr
    return *opened("out.npy"), said


@pytest.mark.parametrize("parallel", [False, True], ids=["cone", "parallel"])
@pytest.mark.parametrize("pitch", [24, -28.8, 17])
def test_a_pitch_is_all_that_a_helix_needs(pitch, parallel):
    way = -1 if pitch == 17 and not parallel else 1
    np.save(
        "scan.npy", frames(helix(pitch, way, parallel, aside=2.6 if parallel else 1.3), parallel)
    )
    given = ("--angles", "0:1440", f"--pitch={pitch}mm", *MM, *(() if parallel else CONE))
    volume, record, said = run("scan.npy", *given, *VOLUME)
    assert record["center"] == pytest.approx(31.5 - (5.2 if parallel else 1.3), abs=0.1)
    assert misfit(volume, balls=BALLS) < 0.035
    assert "warning" not in said


TABLES = {
    "plain": helix(24),
    "downwards": helix(24)[::-1],
    "rolled": rolled(helix(24), 0.03),
    "steeply rolled": rolled(helix(20), 0.1),
    "upside down": helix(24) * np.repeat([1, 1, 1, -1], 3),
    "speeding up": circle(np.radians(DEGREES), heights=heights(22) + heights(22) ** 2 / 400 - 4.8),
    "about another axis": turned(helix(24), [0.9, 0.5, 0.2]),
    "offset": helix(15.5, aside=20),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_views_may_be_a_helix(name):
    views = TABLES[name]
    volume = backray.fbp(frames(views), vectors=views, volume_shape=(44,) * 3, device="cpu")
    assert misfit(volume, balls=BALLS) < 0.04


def test_no_bands_show_in_a_rod():
    views = helix(28.8, source=100.0)
    rod = project(views * np.tile([1, 1, 1e-3], 4), SHAPE, [(6, 3, 0, 20, 1)])
    down, across = np.indices(SHAPE) - (np.reshape(SHAPE, (2, 1, 1)) - 1) / 2
    rod *= np.sqrt(1 + down**2 / (100**2 + across**2))
    volume = backray.fbp(rod, vectors=views, volume_shape=(60, 64, 64), device="cpu")
    y, x = np.indices((64, 64)) - 31.5
    inside = volume[:, np.hypot(x - 6, y + 3) < 16]
    assert abs(inside.mean() - 1) < 0.002
    assert np.ptp(inside, axis=0).max() < 0.01


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", ["nxtomo", "exchange"])
def test_a_files_translations_make_a_helix(kind, sign):
    data, rise = frames(helix(24, parallel=True), True), (7 + sign * heights(24), "mm")
    if kind == "nxtomo":
        parts = {
            "entry/instrument/detector/data": data,
            "entry/instrument/detector/image_key": [0] * len(data),
            "entry/instrument/detector/x_pixel_size": (1.0, "mm"),
            "entry/sample/rotation_angle": (DEGREES % 360, "degree"),
            "entry/sample/y_translation": rise,
        }
    else:
        parts = {
            "exchange/data": data,
            "exchange/theta": (DEGREES, "deg"),
            "measurement/instrument/detector/actual_pixel_size_x": (1.0, "mm"),
            "process/acquisition/scan_type": "Helical",
            "process/acquisition/sample_position_y": rise,
        }
    scan = hdf5("scan.h5", parts)
    assert info(scan, *RAW[:2])["geometry"]["pitch"] == pytest.approx(sign * 0.024)
    volume, _, said = run(scan, *VOLUME)
    np.save("scan.npy", data)
    assert (
        error(volume, run("scan.npy", "--angles", "0:1440", "--pitch=24mm", *MM, *VOLUME)[0]) < 1e-3
    )
    assert ("climbs the other way" in said) == (sign < 0)


def given(pitch=24):
    np.save("scan.npy", frames(helix(24)))
    return ("scan.npy", "--angles", "0:1440", f"--pitch={pitch}mm", *MM, *CONE)


def test_a_solver_takes_a_pitch():
    volume, *_ = run(*given(), "--method", "cgls", "--iterations", 10, "--voxel-size", "2mm")
    assert misfit(volume, 2, BALLS) < 0.06


def test_parts_of_a_helix_are_the_wholes():
    scan = (*given(), "--center", 31.5)
    whole, *_ = run(*scan)
    assert len(whole) == 96
    assert np.array_equal(run(*scan, "--rows", "41:59", "--memory", "4MiB")[0], whole[41:59])
    assert (
        error(
            run(*scan, "--bin", 2)[0][8:-8],
            2 * whole.reshape(48, 2, 32, 2, 32, 2).mean((1, 3, 5))[8:-8],
        )
        < 0.1
    )


def test_what_cannot_be_is_refused_by_name():
    assert "leaves voxels unseen" in refusal("recon", *given(45), *RAW)
    assert "--method direct" in refusal("recon", *given(), *RAW, "--method", "fourier", status=2)
    scan = ("recon", "scan.npy", "--pitch", "24mm", *RAW)
    assert "--pixel-size" in refusal(*scan, "--angles", "0:1440")
    assert "--angles" in refusal(*scan, *MM)


def test_a_pitch_of_the_wrong_sign_is_obeyed_and_named():
    assert "climbs the other way, but --pitch is obeyed" in run(*given(-24))[2]


@pytest.mark.parametrize("beam", [(), ("--source-to-axis", "0.3mm", "--direction", "reverse")])
def test_a_simulated_helix_needs_no_option(beam):
    size = ("--width", 96, "--rows", 24, "--angles", 480, "--center", 49.3, "--noise", 0.005)
    command("simulate", "-o", "scan.h5", *size, "--pitch", "30um", "--turns", 4, *beam)
    found = json.loads(command("center", "scan.h5", "--json", *beam[:2]).stdout)
    assert found["center"] == pytest.approx(49.3, abs=0.1)
    assert found["direction"] == ("reverse" if beam else None)
