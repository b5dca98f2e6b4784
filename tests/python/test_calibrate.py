"""Geometry that is found from the frames, against exact projections of a known one."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import backray
from support import ROOT, command, error, refusal

sys.path.append(str(ROOT / "benches"))
from phantoms import Circle, blur, found_vectors, project, sample, scan  # noqa: E402

SHAPE, CENTER = (40, 80), 41.3
GRAINS = sample("grains", 42, 30, np.random.default_rng(3))
LINES = ("--input-kind", "attenuation")
CONE = ("--source-to-axis", "16mm", "--pixel-size", "0.1mm")


def circle(arc=360, count=100, **faults):
    return Circle(SHAPE, np.radians(arc) * np.arange(count) / count, **{"center": CENTER} | faults)


def frames(geometry, parts=GRAINS):
    lines = project(geometry.shape, geometry.vectors(), parts) / 30
    return (lines + np.random.default_rng(0).normal(0, 0.01, lines.shape)).astype("f4")


def saved(values):
    np.save("scan.npy", np.asarray(values, "f4"))
    return "scan.npy"


def calibrated(*arguments):
    return json.loads(command("calibrate", *arguments, "--json").stdout)


def run(*arguments, output="out.npy"):
    said = command("recon", *arguments, "-o", output, "--device", "cpu", "--overwrite").stderr
    return np.load(output), said


def alike(found, told, limit=0.02):
    assert error(*(gaussian_filter(volume, 1)[6:-6] for volume in (found, told))) < limit


JITTER = np.random.default_rng(1).normal(0, 1.5, (100, 2))
WARMING = np.outer(1 - np.exp(-np.linspace(0, 3, 100)), [4, -3])
STEPS = np.radians(3.6 * np.arange(100) + np.random.default_rng(2).normal(0, 1.2, 100))


@pytest.mark.parametrize(
    ("geometry", "has_angles"),
    [
        (circle(tilt=0.03), True),
        (circle(-360, source_to_axis=160, center_row=8), True),
        (circle(source_to_axis=120, slant=0.14), True),
        (circle(233, source_to_axis=200), False),
        (circle(180, shifts=JITTER), True),
        (circle(source_to_axis=200, shifts=WARMING), True),
        (Circle(SHAPE, STEPS, CENTER), False),
        (circle(140, 70, center=44.6), True),
    ],
    ids=["tilt", "row", "slant", "arc", "jitter", "drift", "uneven", "tilt series"],
)
def test_arrays_are_calibrated(geometry, has_angles):
    projections = frames(geometry)
    found = backray.calibrate(projections, abs(geometry.theta) if has_angles else None)
    assert blur(SHAPE, geometry.vectors(), found_vectors(SHAPE, found)) < 0.25
    projector = backray.Projector(SHAPE, **found, device="cpu")
    assert backray.fbp(projections, **found, device="cpu").shape == projector.domain


@pytest.mark.parametrize("seed", range(15))
def test_a_sound_scan_is_left_alone(seed):
    projections, geometry, _ = scan(seed)
    found = backray.calibrate(projections, geometry.theta)
    assert found.keys() == {"theta", "center"}
    assert found["theta"] == pytest.approx(geometry.theta)
    assert blur(geometry.shape, geometry.vectors(), found_vectors(geometry.shape, found)) < 0.25


def test_frames_beyond_the_levels_are_aligned_too():
    shifts = np.random.default_rng(1).normal(0, 1.5, (300, 2))
    geometry = circle(180, 300, shifts=shifts)
    found = backray.calibrate(frames(geometry), geometry.theta)
    assert blur(SHAPE, geometry.vectors(), found_vectors(SHAPE, found)) < 0.1


def test_a_smooth_sample_is_given_no_drift_along_the_axis():
    command("simulate", "-o", "a.h5", "--width", 192, "--rows", 192, "--angles", 120, "--noise")
    scan = backray.read("a.h5")
    lines = backray.normalize(scan.projections, scan.flats, scan.darks, device="cpu")
    heights = np.random.default_rng(0).normal(0, 2, 120).round().astype(int)
    taller = np.pad(lines, ((0, 0), (8, 8), (0, 0)), "edge")
    moved = np.array([frame[8 - by :][:192] for frame, by in zip(taller, heights, strict=True)])
    found = calibrated(saved(moved), *LINES, "--angles", "0:180")
    assert np.std(np.array(found["shifts"])[:, 1] - heights) < 0.1


def test_a_slow_drift_is_found_in_half_a_turn():
    time = np.linspace(0, 1, 100)[:, None]
    geometry = circle(180, shifts=[1.5, -2] * np.exp(-3 * time) + 0.5 * np.sin(9 * time))
    lines = frames(geometry) + np.random.default_rng(0).normal(0, 0.01, (100, *geometry.shape))
    found = found_vectors(geometry.shape, backray.calibrate(lines, geometry.theta))
    assert blur(geometry.shape, geometry.vectors(), found) < 0.1


def test_a_wandering_beam_is_no_drift():
    geometry, time = circle(180), np.linspace(0, 1, 100)[:, None, None]
    down, across = np.indices(geometry.shape) / np.reshape(geometry.shape, (2, 1, 1)) - 0.5
    lines = frames(geometry) + 0.02 * (np.sin(9 * time) * across + np.cos(7 * time) * down)
    assert "vectors" not in backray.calibrate(lines, geometry.theta)


def test_a_tilt_series_from_far_out():
    shifts = np.random.default_rng(1).uniform(-14, 14, (61, 2))
    geometry = Circle(
        (96, 96), np.radians(np.linspace(-72, 72, 61)), 47.5, tilt=0.14, shifts=shifts
    )
    found = backray.calibrate(frames(geometry, GRAINS * ([0.7] * 6 + [3])), geometry.theta)
    assert blur((96, 96), geometry.vectors(), found_vectors((96, 96), found)) < 0.25


def test_bare_counts_on_their_side():
    lines = frames(circle(240, source_to_axis=160))
    counts = 900 * np.linspace(1, 0.8, 100)[:, None, None] * np.exp(-lines)
    told, _ = run(saved(lines), *LINES, *CONE, "--angles", "0:240", "--center", CENTER)
    found, said = run(saved(counts.transpose(0, 2, 1)))
    alike(found, told, 0.03)
    assert all(words in said for words in ("show air", "horizontally", "an arc of 2", "cone beam"))
    record = json.loads(Path("out.npy.json").read_text())["found"]
    assert record["numbers"]["arc"]["value"] == pytest.approx(240, abs=0.5)
    assert "--flats" in refusal("recon", "scan.npy", "-o", "no.npy", "--as-given")
    assert np.array_equal(run("scan.npy", "--rows", "11:14")[0], found[11:14])

    command("calibrate", "scan.npy", "-o", "views.txt")
    alike(run("scan.npy", "--geometry", "views.txt", "--volume-shape", "40,80,80")[0], found, 1e-3)
    assert "--overwrite" in refusal("calibrate", "scan.npy", "-o", "views.txt")


@pytest.mark.parametrize("output", ["out.zarr", "slices"])
def test_shards_follow_the_first_one_s_findings(output):
    job = (saved(frames(circle(180, shifts=JITTER))), *LINES, "--angles", "0:180")
    whole, _ = run(*job, "--method", "fourier")
    for shard, is_first in ("1/2", True), ("0/2", False):
        line = (*job, "--method", "fourier", "-o", output, "--device", "cpu", "--shard", shard)
        assert ("shifts of up to" in command("recon", *line).stderr) == is_first
    if output == "slices":
        import tifffile

        assert np.array_equal(tifffile.imread(sorted(map(str, Path(output).glob("*.tif")))), whole)
    else:
        import zarr

        assert np.array_equal(zarr.open(output)["0"], whole)


@pytest.mark.parametrize("ending", ["h5", "nx", "mrc", "tif"])
def test_each_format_keeps_many_shifts(ending):
    small = Circle((1, 48), np.radians(np.arange(4000) * 0.09), 23.5)
    small.shifts = np.random.default_rng(0).normal(0, [1, 0], (4000, 2))
    scan = saved(frames(small, GRAINS * [0.6, 0.6, 0, 0.6, 0.6, 1, 1]))
    line = ("recon", scan, *LINES, "--angles", "0:360", "-o", f"a.{ending}", "--device", "cpu")
    assert "shifts of up to" in command(*line).stderr
    assert "0 computed" in command(*line, "--resume").stdout


def test_a_flag_is_obeyed_and_a_wrong_one_is_named():
    job = (saved(frames(circle(240))), *LINES)
    found, said = run(*job, "--angles", "0:270", "--center", CENTER)
    assert np.array_equal(
        found, run(*job, "--angles", "0:270", "--center", CENTER, "--as-given")[0]
    )
    assert "an arc of 2" in said
    assert "--angles is obeyed" in said
    assert "--center is obeyed" in run(*job, "--angles", "0:240", "--center", 44)[1]
    assert calibrated(*job, "--angles", "0:240")["arc"]["source"] == "given"


def test_a_file_gives_way_only_to_plain_evidence():
    Path("scan").mkdir()
    import tifffile

    for number, frame in enumerate(frames(circle(240))):
        tifffile.imwrite(f"scan/p{number:03}.tif", frame)
    for stated, used in (240.1, 240.1), (180, 240), (360, 240):
        np.savetxt("scan/angles.txt", np.arange(100) * stated / 100)
        found = calibrated("scan", *LINES)["arc"]
        assert found["value"] == pytest.approx(used, abs=0.4 if used != stated else 1e-3)
        assert (found["source"] == "the frames") == (used != stated)
    assert calibrated("scan", *LINES, "--as-given")["arc"]["value"] == 360
    found = calibrated("scan", *LINES, "--as-given", "--angles", "auto")
    assert found["arc"]["value"] == pytest.approx(240, abs=0.4)


def test_laminography_is_found_when_asked_for():
    flat = GRAINS * [1, 1, 0, 0.7, 0.7, 0.5, 1]
    geometry = Circle((64, 80), -circle().theta, CENTER, 160, lamino=np.radians(33))
    found = calibrated(
        saved(frames(geometry, flat)), *LINES, *CONE, "--angles", "0:360", "--lamino", "auto"
    )
    assert found["lamino"]["value"] == pytest.approx(33, abs=0.3)
    assert found["direction"]["value"] == "reverse"


def test_a_cone_that_is_found_takes_the_direct_method():
    job = (saved(frames(circle(source_to_axis=160))), *LINES, "--angles", "0:360")
    found, said = run(*job, "--method", "fourier")
    assert "the direct method is used" in said
    alike(found, run(*job, *CONE, "--center", CENTER)[0])


def test_what_the_frames_cannot_tell_is_not_guessed():
    ball = np.array([[0, 0, 0, 18, 18, 18, 1.0]])
    for lines in frames(circle(), ball), frames(circle(120)):
        assert "--angles" in refusal("recon", saved(lines), *LINES, "-o", "no.npy")
    with pytest.raises(ValueError, match="theta"):
        backray.calibrate(frames(circle(), ball))
    inside = frames(circle(), np.vstack([GRAINS, [0, 0, 0, 60, 60, 900, 1]]))
    for values in 900 * np.exp(-inside), frames(circle()):
        assert "--flats" in refusal("recon", saved(values), "--angles", "0:360", "-o", "no.npy")
    shuffled = np.random.default_rng(0).permutation(frames(circle()))
    said = run(saved(shuffled), *LINES, "--angles", "0:360", "--center", CENTER)[1]
    assert "not in the frames' order" in said


def test_a_cone_that_is_not_there_is_named():
    said = run(saved(frames(circle())), *LINES, *CONE, "--angles", "0:360")[1]
    assert "parallel rays, but --source-to-axis is obeyed" in said


def test_options_count_what_is_found():
    tall = Circle((72, 48), circle().theta, 24.2, tilt=0.03)
    job = (saved(frames(tall, GRAINS * [0.55, 0.55, 2, 1, 1, 1, 1]).transpose(0, 2, 1)), *LINES)
    assert np.array_equal(run(*job, "--rows", "60:63")[0], run(*job)[0][60:63])

    wide = Circle((64, 160), circle().theta, 83, 300, 20, tilt=0.03)
    job = (saved(frames(wide, GRAINS * ([1.6] * 6 + [1]))), *LINES, "--skip", "10:14")
    found = calibrated(*job, "--bin", 2, "--columns", "6:160")
    expected = {"arc": 360, "center": 83, "source_to_axis": 300, "center_row": 20}
    for name, value in expected.items():
        assert found[name]["value"] == pytest.approx(value, rel=0.04 if "_" in name else 0.002)

    offset = saved(frames(Circle((24, 48), circle().theta, 8.4)))
    turned, _ = run(offset, *LINES, "--angles", "0:360", "--rotate", "0,90", "--no-mask")
    assert len(turned) == turned.shape[2] > 70
