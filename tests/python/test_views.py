"""Tables of views: `vectors=` and `--geometry`."""

import json
import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import backray
import backray.dask
from poses import BALLS, SHAPE, TURN, circle, misfit, project, rolled, sampled, scattered, turned
from support import command, error, refusal
from test_released import opened

CUBE = (40, 44, 48)
JITTER = np.random.default_rng(1).normal(size=(len(TURN), 3))
ROUND = {
    "plain": circle(),
    "backwards": circle(-TURN),
    "shuffled": np.random.default_rng(0).permutation(circle()),
    "short": circle(TURN[:72]),
    "offset": circle(aside=22),
    "oblong pixels": circle(aspect=1.4),
    "mirrored": circle() * np.repeat([1, 1, -1, 1], 3),
    "upside down": circle() * np.repeat([1, 1, 1, -1], 3),
    "rolled": rolled(circle(), 0.03),
    "on its side": rolled(circle(), np.pi / 2),
    "slanted": turned(circle(), [0, 0, 0.15], slice(2, 4)),
    "wobbling": turned(circle(heights=JITTER[:, 0] / 2), 0.005 * JITTER),
    "eccentric": circle(source=150 + 25 * np.cos(TURN)[:, None]) * [1, 1, 1, 0, 0, 0, *[0.5] * 6],
    "about another axis": turned(circle(), [0.9, 0.5, 0.2]),
}
HELIX = circle(np.radians(np.arange(240) * 6.0), heights=np.linspace(-45, 45, 240))
TWO_SIDES = np.r_[circle(TURN[::2], aside=24), circle(TURN[::2], aside=-24)]
TALL = [(0, 0, z, 12, 0.01) for z in (-26, 0, 26)]
MM = ("--input-kind", "attenuation", "--device", "cpu", "--overwrite")


def save(views, frames=None):
    np.save("scan.npy", project(views) if frames is None else frames)
    np.savetxt("views.txt", views)
    return ("recon", "scan.npy", "--geometry", "views.txt", *MM)


def run(scan, *options):
    command(*scan, "-o", "out.npy", *options)
    return opened("out.npy")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("beam", ["cone", "parallel"])
def test_any_views_give_their_line_integrals(device, beam):
    views, shape = scattered(12) * np.repeat([1, 1, 1, 1.3], 3), (88, 128)
    balls = [(2 * x, 2 * y, 2 * z, 2 * radius, value) for x, y, z, radius, value in BALLS]
    if beam == "parallel":
        views *= np.repeat([-1, 0, 0.5, 0.5], 3)
    A = backray.Projector(shape, vectors=views, beam=beam, volume_shape=(76, 80, 84), device=device)
    x = sampled(A.domain, balls=balls)
    assert error(A(x), project(views, shape, balls, beam == "parallel")) < 0.015
    assert np.array_equal(pickle.loads(pickle.dumps(A))(x), A(x))


@pytest.mark.parametrize("name", ROUND)
def test_fdk_takes_views_that_go_roughly_round(name):
    volume = backray.fbp(project(ROUND[name]), vectors=ROUND[name], volume_shape=CUBE, device="cpu")
    assert misfit(volume) < 0.05


def test_a_circles_table_gives_what_its_numbers_give():
    frames = project(circle(aside=0.7))
    plain = backray.fbp(frames, TURN, 31.5 - 0.7, source_to_axis=150, pixel_size=1, device="cpu")
    table = backray.fbp(frames, vectors=circle(aside=0.7), volume_shape=plain.shape, device="cpu")
    assert error(table[8:-8, 12:-12, 12:-12], plain[8:-8, 12:-12, 12:-12]) < 1e-4


@pytest.mark.parametrize("views", [scattered(120), TWO_SIDES], ids=["scattered", "two sides"])
def test_fdk_refuses_other_views_and_names_the_solvers(views):
    assert "--method sirt" in refusal(*save(views), "-o", "out.npy")


@pytest.mark.parametrize("solver", [backray.cgls, backray.sirt, backray.tv])
def test_solvers_take_any_views(solver):
    views = scattered(60)
    A = backray.Projector(SHAPE, vectors=views, volume_shape=CUBE, device="cpu")
    assert misfit(solver(A, project(views), 12 if solver is backray.cgls else 60)) < 0.06


def test_a_helix_is_solved_in_a_volume_that_covers_it():
    scan = save(HELIX, project(HELIX, balls=TALL))
    volume, record = run(scan, "--method", "cgls", "--iterations", 10, "--voxel-size", "2mm")
    assert len(volume) >= 45
    assert record["voxel_size_m"] == pytest.approx(2e-3)
    assert misfit(volume, 2, TALL) < 0.06


def test_a_thin_volume_is_solved_with_its_surroundings():
    scan = (*save(circle()), "--method", "cgls", "--iterations", 5, "--voxel-size", "2mm")
    whole, _ = run(scan, "--volume-shape", "22,32,32")
    assert error(run(scan, "--volume-shape", "4,32,32")[0], whole[9:13]) < 1e-4


def test_views_may_look_past_the_sample():
    frames = project(HELIX, balls=TALL[1:2])
    assert not frames[:9].any()
    volume, _ = run(
        save(HELIX, frames), "--method", "cgls", "--iterations", 9, "--voxel-size", "2mm"
    )
    assert misfit(volume, 2, TALL[1:2]) < 0.06


def test_a_file_of_views_is_text_or_npy():
    views = ROUND["wobbling"]
    volume, record = run(save(views))
    assert misfit(volume) < 0.05
    assert record["voxel_size_m"] == pytest.approx(1e-3, rel=1e-3)
    np.save("views.npy", views)
    np.savetxt("views.csv", views, delimiter=",", newline="\r\n", encoding="utf-8-sig")
    for name in ("views.npy", "views.csv"):
        assert np.array_equal(run(("recon", "scan.npy", "--geometry", name, *MM))[0], volume)


def test_a_table_follows_what_is_chosen_of_the_frames():
    scan = save(ROUND["rolled"])
    options = ("--bin", 2, "--projections", "0:120:2", "--columns", "4:62")
    volume, record = run(scan, *options, "--volume-shape", "20,22,24")
    assert record["voxel_size_m"] == pytest.approx(2e-3)
    assert misfit(volume, 2) < 0.05


def test_a_table_gives_the_same_bits_however_the_work_is_cut():
    views = ROUND["wobbling"]
    scan = (*save(views), "--volume-shape", "40,44,48", "--voxel-size", "1mm")
    whole, _ = run(scan)
    assert np.array_equal(run(scan, "--rows", "13:21")[0], whole[13:21])
    for shard in ("2/3", "0/3", "1/3"):
        command(*scan[:-5], *scan[-4:], "-o", "parts", "--shard", shard)
    assert np.array_equal(opened("parts")[0], whole)
    options = {"vectors": views, "volume_shape": CUBE, "device": "cpu"}
    lazy = backray.dask.fbp(da.from_array(project(views), chunks=(-1, 9, -1)), **options)
    assert np.array_equal(lazy.compute(), backray.fbp(project(views), **options))


def test_a_changed_table_is_not_resumed():
    scan = save(circle())[:-1]
    command(*scan, "-o", "parts", "--shard", "0/2")
    np.savetxt("views.txt", circle(aside=1))
    assert "parts" in refusal(*scan, "-o", "parts", "--shard", "1/2", "--resume")


def rtk_views(poses):
    """Source and detector from the matrices of RTK's documentation, in its own frame."""
    for pose in poses:
        angles = [pose["GantryAngle"], pose["OutOfPlaneAngle"], pose["InPlaneAngle"]]
        back = Rotation.from_euler("YXZ", angles, degrees=True).as_matrix()
        source = [pose["SourceOffsetX"], 0, 150]
        middle = [pose["ProjectionOffsetX"], pose["ProjectionOffsetY"], 150 - 300]
        x, y, z = back @ np.transpose([source, middle, [2, 0, 0], [0, 2, 0]])
        yield np.c_[x, -z, y].ravel()


def test_rtks_geometry_is_read():
    fixed = {"OutOfPlaneAngle": 4, "InPlaneAngle": 2, "SourceOffsetX": 3, "ProjectionOffsetY": -5}
    own = [{"GantryAngle": 3 * k, "ProjectionOffsetX": 6 + np.sin(k)} for k in range(120)]
    distances = {"SourceToIsocenterDistance": 150, "SourceToDetectorDistance": 300}

    def tags(values):
        return "".join(f"<{name}>{value}</{name}>\n" for name, value in values.items())

    Path("rtk.xml").write_text(
        '<?xml version="1.0"?>\n<!DOCTYPE RTKGEOMETRY>\n<RTKThreeDCircularGeometry version="3">\n'
        + tags(distances | fixed)
        + "".join(f"<Projection>{tags(values)}</Projection>" for values in own)
        + "</RTKThreeDCircularGeometry>"
    )
    np.save("scan.npy", project(np.array([*rtk_views(fixed | values for values in own)])))
    scan = ("recon", "scan.npy", "--geometry", "rtk.xml", *MM)
    assert "--detector-pixel-size" in refusal(*scan, "-o", "out.npy")
    grid = ("--volume-shape", "40,44,48", "--voxel-size", "1mm")
    assert misfit(run(scan, "--detector-pixel-size", "2mm", *grid)[0]) < 0.05


@pytest.mark.parametrize(
    ("views", "options", "cause"),
    [
        (circle()[:-1], (), "119 views for 120"),
        (circle()[:, :11], (), "twelve"),
        (circle() * np.repeat([1, 1, 0, 1], 3), (), "view 0"),
        (circle() * np.repeat([1 / 150, 0, 1, 1], 3), (), "--beam parallel"),
        (circle(), ("--center", 30), "--center"),
        (circle(), ("--pixel-size", "3mm"), "--voxel-size"),
        (circle(), ("--volume-shape", "9,400,400", "--no-mask"), "source"),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(views, options, cause):
    status = 2 if {"--center", "--pixel-size"} & {*options} else 1
    scan = save(views, project(circle()))
    assert cause in refusal(*scan, "-o", "out.npy", *options, status=status)


def test_the_record_repeats_a_job_with_a_table():
    volume, _ = run(save(ROUND["rolled"]), "--rotate", "20,5", "--voxel-size", "1.5mm")
    command("recon", "scan.npy", "-o", "again.npy", "--settings", "out.npy", "--device", "cpu")
    assert np.array_equal(np.load("again.npy"), volume)
    assert json.loads(Path("again.npy.json").read_text())["shape"] == list(volume.shape)
