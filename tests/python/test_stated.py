"""A geometry that a file states is applied, with the sign that the frames show."""

import json
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile

from beamline import hdf5
from support import command, error, exchange, info, refusal, refused
from test_cone import AXIS, BALLS, ROWS, WIDTH, project
from test_scanners import BRUKER, NIKON

TURN = np.arange(90) * 4.0
LINES = ("--input-kind", "attenuation")
CONE = ("--source-to-axis", "22mm", "--pixel-size", "0.1mm")
PLATE = [(x, y, 0, radius / 3, value) for x, y, _, radius, value in BALLS]


def volume(*arguments):
    command("recon", *arguments, "-o", "v.npy", "--overwrite", "--device", "cpu", "--center", AXIS)
    return np.load("v.npy")


def told(lines, degrees, *options):
    """What flags give on the same frames."""
    np.save("lines.npy", lines.astype("f4")), np.savetxt("degrees.txt", degrees)
    return volume("lines.npy", "--angles", "degrees.txt", *LINES, *options)


def described(lines, text, name, images, first, keys):
    Path("scan").mkdir()
    for number, frame in enumerate(np.round(60000 * np.exp(-lines)).astype("u2"), first):
        tifffile.imwrite("scan/" + images.format(number), frame)
    kept = [line for line in text.splitlines() if line.split("=")[0] not in keys]
    start = 1 + max(kept.index(head) for head in ("[XTekCT]", "[Acquisition]") if head in kept)
    kept[start:start] = [f"{key}={value}" for key, value in keys.items()]
    Path("scan", name).write_text("\n".join(kept))
    return "scan"


def nikon(lines, **keys):
    keys |= {
        "SrcToObject": 22,
        "SrcToDetector": 88,
        "WhiteLevel": 60000,
        "Projections": 90,
        "AngularStep": 4,
    }
    keys |= {
        "DetectorPixelsX": WIDTH,
        "DetectorPixelsY": lines.shape[1],
        "DetectorPixelSizeX": 0.4,
        "DetectorPixelSizeY": 0.4,
    }
    return described(lines, NIKON, "part.xtekct", "part_{:04}.tif", 1, keys)


@pytest.mark.parametrize(("stated", "sense"), [(25, 1), (-25, 1), (25, -1)])
def test_nikon_laminography(stated, sense):
    lines = project(sense * TURN, 220, lamino=25, balls=PLATE)
    found = volume(nikon(lines, ObjectTilt=stated))
    assert (
        error(found, told(lines, sense * TURN, *CONE, "--lamino", 25, "--direction", "forward"))
        < 0.01
    )
    assert json.loads(Path("v.npy.json").read_text())["scan"]["geometry"]["lamino"] == 25


@pytest.mark.parametrize("sign", [1, -1])
def test_nikon_roll_and_offset(sign):
    lines = project(TURN, 220, tilt=2)[:, 16:]
    found = volume(nikon(lines, ObjectRoll=2 * sign, DetectorOffsetY=3.2 * sign))
    assert error(found, told(lines, TURN, *CONE, "--tilt", 2, "--center-row", 15.5)) < 0.01
    assert info("scan", "--tilt", 0.5)["geometry"]["tilt"] == 0.5


@pytest.mark.parametrize("line", [48 - 15.5, 15.5])
def test_bruker_counts_from_the_bottom_unless_the_frames_disagree(line):
    lines = project(TURN, 220)[:, 16:]
    keys = {
        "Number Of Files": 90,
        "Number Of Rows": 48,
        "Number Of Columns": WIDTH,
        "Optical Axis (line)": line,
    }
    keys |= {
        "Object to Source (mm)": 22,
        "Image Pixel Size (um)": 100,
        "Reference Intensity": 60000,
    }
    keys |= {"Rotation Step (deg)": 4, "Image Rotation": 1.5}
    found = volume(described(lines, BRUKER, "part.log", "part{:04}.tif", 0, keys))
    assert error(found, told(lines, TURN, *CONE, "--center-row", 15.5)) < 0.01


SERIES = np.arange(-70, 71, 2.0)


@pytest.mark.parametrize(
    ("title", "section"),
    [
        ("Tilt axis angle = -85.0, binning = 1", ""),
        ("TiltAxisAngle = -5.0  Binning = 1", "RotationAngle = -85.0"),
        ("", "RotationAngle = 5.0"),
    ],
)
@pytest.mark.parametrize("tilt", [5, -5])
def test_a_tilt_series_axis_from_its_mdoc(title, section, tilt):
    lines = project(SERIES, tilt=tilt)
    mrcfile.write("a.mrc", np.ascontiguousarray(lines.transpose(0, 2, 1), "f4"))
    sections = (
        f"[ZValue = {k}]\nTiltAngle = {angle}\n{section}\n" for k, angle in enumerate(SERIES)
    )
    Path("a.mrc.mdoc").write_text(f"[T = {title}]\n" + "".join(sections))
    assert error(volume("a.mrc", *LINES), told(lines, SERIES, "--tilt", tilt)) < 1e-4


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_camera_gives_the_same_hand(quarters):
    """The volume may be turned, which mirrors two axes, but it is no mirror image."""
    lines = project(SERIES, axis=(WIDTH - 1) / 2)
    np.savetxt("a.tlt", SERIES)
    volumes = []
    for turns in (0, quarters):
        # With the rows counted upwards, as IMOD shows them, this turns the picture anticlockwise.
        with mrcfile.new(
            "a.mrc", np.ascontiguousarray(np.rot90(lines, -turns, (1, 2)), "f4"), overwrite=True
        ) as file:
            file.add_label(f"    Tilt axis angle = {90.0 * turns}, binning = 1")
        command(
            "recon",
            "a.mrc",
            "-o",
            "v.npy",
            "--overwrite",
            "--device",
            "cpu",
            "--center",
            (WIDTH - 1) / 2,
            *LINES,
        )
        volumes.append(np.load("v.npy"))
    turned = [np.flip(volumes[1], axes) for axes in [(), (0, 1), (0, 2), (1, 2)]]
    assert min(error(own, volumes[0]) for own in turned) < 1e-3


def test_an_aligned_stack_is_not_turned_again():
    with mrcfile.new("a.mrc", np.ones((3, 4, 8), "f4")) as file:
        file.add_label("    Tilt axis angle = 85.3, binning = 1")
        file.add_label("NEWSTACK: Images copied, transformed")
    assert info("a.mrc", *LINES)["shape"] == [3, 4, 8]


HALF = np.arange(90) * 2.0
JITTER = np.random.default_rng(0).integers(-2, 3, (90, 2))
JITTER -= JITTER[::-1]
SMALL = [(x, y, z / 2, radius * 0.8, value) for x, y, z, radius, value in BALLS]


def nxtomo(lines, more):
    parts = {
        "instrument/detector/data": lines.astype("f4"),
        "instrument/detector/image_key": [0] * 90,
    }
    parts |= {"sample/rotation_angle": (HALF, "deg"), "instrument/detector/x_pixel_size": (1, "um")}
    return hdf5("scan.nx", {f"entry/{name}": item for name, item in (parts | more).items()})


@pytest.mark.parametrize(("across", "up", "sign"), [("x", "y", 1), ("x", "y", -1), ("y", "z", 1)])
@pytest.mark.parametrize("is_made_already", [False, True])
def test_nxtomo_translations(across, up, sign, is_made_already):
    lines = project(HALF, balls=SMALL)
    moved = np.array(
        [np.roll(frame, (-y, x), (0, 1)) for frame, (x, y) in zip(lines, JITTER, strict=True)]
    )
    stage = {
        f"sample/{name}_translation": (5 + sign * JITTER[:, k] / 1000, "mm")
        for k, name in enumerate((across, up))
    }
    found = volume(nxtomo(lines if is_made_already else moved, stage), *LINES)
    assert error(found, told(lines, HALF)) < 0.01


@pytest.mark.parametrize(
    ("more", "axes"),
    [
        ({"x_flipped": True}, 2),
        ({"y_flipped": True}, 1),
        ({"transformations/ry": (180, "deg"), "transformations/rx": (0, "deg")}, 2),
        ({"transformations/rz": (np.pi, "rad")}, (1, 2)),
    ],
)
def test_nxtomo_flips(more, axes):
    lines = project(HALF)
    scan = nxtomo(
        np.flip(lines, axes), {f"instrument/detector/{name}": own for name, own in more.items()}
    )
    assert error(volume(scan, *LINES), told(lines, HALF)) < 1e-5


def test_a_stage_that_rises_in_one_step_is_refused():
    rise = {"sample/y_translation": (np.repeat([0, ROWS], 45), "um")}
    assert "not as a helix climbs" in refused(nxtomo(project(HALF), rise), *LINES)


def rod(source):
    across, down = np.meshgrid(np.arange(64) - 31.5, np.arange(24) - 11.5)
    width = 2 * np.sqrt(np.maximum(22**2 - across**2 / (1 + (across / source) ** 2), 0))
    return np.tile(0.02 * width * np.sqrt(1 + down**2 / (source**2 + across**2)), (90, 1, 1))


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("pose", [(), ("--tilt", 0.01), ("--center-row", 4)])
def test_a_voxel_that_leaves_the_view_is_right_or_masked(device, pose):
    np.save("rod.npy", rod(100))
    given = (
        "--angles",
        "0:360",
        "--center",
        31.5,
        "--source-to-axis",
        "10mm",
        "--pixel-size",
        "0.1mm",
        *pose,
    )
    command("recon", "rod.npy", "-o", "v.npy", *LINES, *given, "--device", device)
    inner = np.load("v.npy")[:, np.hypot(*(np.indices((64, 64)) - 31.5)) < 18]
    assert inner[inner != 0] == pytest.approx(0.02, rel=0.03)
    assert inner[4:-6].all()
    assert inner[0].any()
    assert not inner[-1].all()


def test_a_plate_that_fills_the_view_is_no_wrong_air():
    np.save("plate.npy", np.exp(-0.5 - project(TURN, lamino=30, balls=PLATE)))
    given = ("plate.npy", "--angles", "0:360", "--input-kind", "transmission")
    assert info(*given, "--lamino", 30)["survey"]["warnings"] == []
    assert "air" in info(*given)["survey"]["warnings"][0]


def test_a_volume_that_is_mostly_masked_says_so_and_an_empty_one_is_refused():
    np.savetxt("s.txt", [(0, 3 * (k % 2)) for k in range(36)], "%d")
    scan = (
        "recon",
        exchange(),
        "-o",
        "v.npy",
        "--overwrite",
        "--shifts",
        "s.txt",
        "--center",
        19.5,
    )
    assert "--no-mask" in refusal(*scan, "--rows", "3:")
    assert "67% of the voxels are set to 0" in command(*scan, "--rows", "2:").stderr
