"""Stacks and mosaics."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

import backray
from beamline import hdf5
from poses import circle, misfit, project, turned
from support import command, error, info, refusal
from test_released import opened

ROWS, COLUMNS = SHAPE = 48, 72
DEGREES = np.arange(150) * 2.4
RANDOM = np.random.default_rng(3)
GRAINS = [(*RANDOM.uniform(-13, 13, 2), z, 3.2, 0.012) for z in np.arange(-54, 55, 4.0)]
ROD = 0.008
CPU = ("--device", "cpu", "--overwrite", "-o", "out.npy")
CONE = ("--source-to-axis", "180mm")


def attenuation(place, source=None, shape=SHAPE, aside=0.0, grains=GRAINS, turn=0.0, rod=ROD):
    """A rod with grains in it, seen by a scan whose middle is at a place in the sample."""
    views = turned(circle(np.radians(DEGREES), source or 180.0, aside=aside), [0, 0, turn])
    if source is None:
        views *= [-1, -1, 0, *[0.5] * 9]
    views[:, 3:6] += place
    views[:, :3] += place if source else 0
    # The rod is a ball, in a space whose z is squeezed.
    flat = project(views * np.tile([1, 1, 1e-4], 4), shape, [(2, -1, 0, 26, rod)], source is None)
    if source:
        down, across = np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2
        flat *= np.sqrt(1 + down**2 / (source**2 + (across + aside) ** 2))
    return flat + project(views, shape, grains, source is None)


def scan(name, depth, x=None, y=None, beam=20000.0, noise=0.003):
    """With flats of its own, and the stage's positions in mm."""
    random = np.random.default_rng(sum(name.encode()))
    flat = beam * (1 + 0.1 * random.random(depth.shape[1:]))
    counts = flat * np.exp(-depth) * (1 + noise * random.normal(size=depth.shape))
    items = {
        "exchange/data": counts.round().astype("u2"),
        "exchange/data_white": flat[None].round().astype("u2"),
        "exchange/data_dark": np.zeros((1, *flat.shape), "u2"),
        "exchange/theta": (DEGREES, "deg"),
        "measurement/instrument/detector/actual_pixel_size_x": (1.0, "mm"),
    }
    for axis, position in (("x", x), ("y", y)):
        if position is not None:
            items[f"process/acquisition/sample_position_{axis}"] = (position, "mm")
    return hdf5(f"{name}.h5", items)


def stitched(*arguments):
    said = command("recon", *arguments, *CPU).stderr
    return *opened("out.npy"), said


def grains_misfit(volume, middle, grains=GRAINS):
    """That inside the rod, over a grain's value. `middle` is the volume's height in the sample."""
    y, x = np.indices(volume.shape[1:]) - (volume.shape[1] - 1) / 2
    inside = np.hypot(x - 2, y - 1) < 23
    lowered = [(x, y, z - middle, radius, value) for x, y, z, radius, value in grains]
    return misfit(np.where(inside, volume - ROD, 0), balls=lowered)


PLACES = np.array([[0, 0, -31.0], [0.8, -0.5, 0.4], [-0.4, 1.1, 30.3]])
CENTERS = [0.0, 2.5, -1.7]


@pytest.fixture(scope="module", params=[None, 180.0], ids=["parallel", "cone"])
def stack(request):
    turns = [0, 0.01, 0]
    each = zip(PLACES, CENTERS, turns, strict=True)
    depths = [attenuation(p, request.param, aside=c, turn=t) for p, c, t in each]
    return depths, CONE if request.param else ()


@pytest.mark.parametrize("stated", [None, [0, 30, 62], [0, -30, -62]], ids=str)
def test_a_stack_is_lined_up_and_joined(stack, stated):
    depths, beam = stack
    names = [
        scan(f"s{k}", depth, y=stated and stated[k], beam=9000 * (k + 1))
        for k, depth in enumerate(depths)
    ]
    volume, record, said = stitched(*names, "--stitch", *beam)
    parts = record["parts"]
    assert np.abs([part["shift"] for part in parts] - (PLACES - PLACES[0])).max() < 0.15
    assert [part["turn"] for part in parts] == pytest.approx([0, 0.573, 0], abs=0.2)
    assert [35.5 - part["center"] for part in parts] == pytest.approx(CENTERS, abs=0.1)
    assert volume.shape == (109, COLUMNS, COLUMNS)
    assert grains_misfit(volume[6:-6], -0.5) < 0.06
    assert "s1 lies" in said


def test_parts_may_come_from_the_other_end_but_not_out_of_order(stack):
    depths, beam = stack
    names = [scan(f"s{k}", depth) for k, depth in enumerate(depths)]
    _, record, _ = stitched(*names[::-1], "--stitch", *beam)
    assert record["parts"][2]["shift"][2] == pytest.approx(-61.3, abs=0.15)
    assert "in order" in refusal("recon", names[0], names[2], names[1], "--stitch", *beam, *CPU)


@pytest.mark.parametrize("source", [None, 110.0])
def test_an_empty_overlap_keeps_the_files_positions_and_shows_no_seam(source):
    depths = [attenuation([0, 0, z], source, grains=GRAINS[:4] + GRAINS[-4:]) for z in (-20, 20.5)]
    beam = ("--source-to-axis", f"{source}mm", "--direction", "forward") if source else ()
    names = [scan(f"s{k}", depth, y=40.5 * k, noise=0.001) for k, depth in enumerate(depths)]
    volume, record, said = stitched(*names, "--stitch", *beam)
    assert "keep their files' positions" in said
    assert record["parts"][1]["shift"] == pytest.approx([0, 0, 40.5], abs=0.06)
    y, x = np.indices(volume.shape[1:]) - 35.5
    for inner, outer in [(0, 10), (10, 18), (18, 23)]:
        ring = (inner <= np.hypot(x - 2, y - 1)) & (np.hypot(x - 2, y - 1) < outer)
        assert np.abs(volume[28:60, ring].mean(1) / ROD - 1).max() < 0.01

    names = [scan(f"s{k}", depth) for k, depth in enumerate(depths)]
    assert "their files do not say" in refusal("recon", *names, "--stitch", *beam, *CPU)


def tile(name, z, aside, source, **more):
    return scan(name, attenuation([0, 0, z], source, (ROWS, 44), aside), **more)


@pytest.mark.parametrize("source", [None, 180.0])
@pytest.mark.parametrize("stated", [False, True])
def test_tiles_are_joined_side_by_side(source, stated):
    names = [
        tile(f"t{k}", 0, aside, source, x=-29.0 * k if stated else None)
        for k, aside in enumerate([-14, 14.4])
    ]
    volume, record, _ = stitched(*names[::-1], "--stitch", *(CONE if source else ()))
    assert record["parts"][0]["inputs"][1] == ["t1", pytest.approx([28.4, 0], abs=0.1)]
    assert record["center"] == pytest.approx(35.5, abs=0.1)
    assert volume.shape == (ROWS, COLUMNS, COLUMNS)
    assert grains_misfit(volume[6:-6], 0) < 0.06


def test_a_tile_whose_beam_has_faded_draws_no_ring():
    depths = [attenuation([0, 0, 0], None, (ROWS, 44), aside) for aside in (-14, 14)]
    right, *_ = stitched(*[scan(f"t{k}", depth) for k, depth in enumerate(depths)], "--stitch")
    depths[1] += np.linspace(0, 0.05, len(DEGREES))[:, None, None]
    faded, *_ = stitched(*[scan(f"t{k}", depth) for k, depth in enumerate(depths)], "--stitch")
    assert error(faded, right) < 0.01


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_a_mosaic_has_both(order):
    places = [(z, aside) for z in (-15, 16.6) for aside in (-14, 14.4)]
    volume, record, _ = stitched(*[tile(f"t{k}", *places[k], None) for k in order], "--stitch")
    assert [len(part["inputs"]) for part in record["parts"]] == [2, 2]
    assert record["parts"][1]["shift"] == pytest.approx([0, 0, 31.6], abs=0.15)
    assert grains_misfit(volume, 1) < 0.06


def test_rows_shards_budgets_and_resuming_change_no_byte(stack):
    depths, beam = stack
    job = (*[scan(f"s{k}", depth) for k, depth in enumerate(depths)], "--stitch", *beam)
    whole, *_ = stitched(*job)
    assert np.array_equal(stitched(*job, "--rows", "30:47", "--memory", "12MiB")[0], whole[30:47])
    for shard in (2, 0, 1):
        command(
            "recon", *job, "-o", "slices", "--device", "cpu", "--shard", f"{shard}/3", "--resume"
        )
    assert np.array_equal(opened("slices")[0], whole)
    assert (
        "0 computed" in command("recon", *job, "-o", "slices", "--resume", "--device", "cpu").stdout
    )
    levels, record, _ = stitched(*job, "--dtype", "u16")
    low, high = record["range"]
    assert np.abs(low + levels / 65535 * (high - low) - whole).max() < (high - low) / 60000


@pytest.mark.parametrize(
    "options",
    [
        ("--device", "gpu"),
        ("--rotate", "0,90"),
        ("--bin", 2),
        ("--method", "cgls", "--iterations", 12),
    ],
    ids=lambda options: options[0],
)
def test_a_stack_takes_the_other_options(stack, options):
    depths, beam = stack
    job = (*[scan(f"s{k}", depth) for k, depth in enumerate(depths[:2])], "--stitch", *beam)
    plain, *_ = stitched(*job)
    command("recon", *job, *CPU, *options)
    found = np.load("out.npy")
    if options[0] == "--rotate":
        found = np.rot90(found, -1, (0, 1))
    elif options[0] == "--bin":
        plain = 2 * plain[:78].reshape(39, 2, 36, 2, 36, 2).mean((1, 3, 5))
        found = found[:39]
    assert error(found[8:-8], plain[8:-8]) < (1e-4 if options[0] == "--device" else 0.1)


def test_the_fourier_method_joins_parallel_parts():
    names = [scan(f"s{k}", attenuation(place)) for k, place in enumerate(PLACES[:2])]
    volume, _, said = stitched(*names, "--stitch", "--method", "fourier")
    assert "direct" not in said
    assert grains_misfit(volume, -15.5) < 0.06
    backray.recon(names, "py.npy", stitch=True, method="fourier", device="cpu", progress=False)
    assert np.array_equal(np.load("py.npy"), volume)


BRUKER = """[System]
Scanner=SkyScan1272
[Acquisition]
Filename Prefix=bone~{part:02}
Number Of Files=150
Number Of Rows=48
Number Of Columns={columns}
Object to Source (mm)=180
Camera to Source (mm)=360
Image Pixel Size (um)=1000
Reference Intensity=57000
Rotation Step (deg)=2.4
Scanning position={position} mm
Number Of Horizontal Offset Positions={positions}
Horizontal Overlap (pixel)=16
Number of connected scans=2
"""
WAYGATE = """[Geometry]
FDD=360
FOD=180
VoxelSizeX=1
[CT]
NumberImages=150
RotationSector=360
[Image]
DimX=72
DimY=48
FreeRay=57000
[Multiscan]
Active=1
NrScans=2
ActNrScans={part}
Dist=31
"""


def images(pattern, depth, first=0):
    Path(pattern).parent.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(depth, first):
        tifffile.imwrite(pattern.format(number), (57000 * np.exp(-frame)).astype("u2"))


@pytest.mark.parametrize("positions", ["one", "joined", "side by side"])
def test_a_bruker_stack_needs_no_option(positions):
    for part, z in enumerate([15.5, -15.8]):
        depth = attenuation([0, 0, z], 180.0)
        if positions == "side by side":
            depth = np.concatenate([depth[..., :44], depth[..., 28:]], 2)
        images(f"proj/bone~{part:02}" + "{:08}.tif", depth)
        wide = (
            {"columns": 72, "positions": 1}
            if positions == "one"
            else {"columns": 44, "positions": 2}
        )
        Path(f"proj/bone~{part:02}.log").write_text(
            BRUKER.format(part=part, position=10 + 31 * part, **wide)
        )
    Path("proj/bone.log").write_text(Path("proj/bone~00.log").read_text())
    volume, record, _ = stitched("proj")
    assert record["parts"][1]["shift"] == pytest.approx([0, 0, -31.3], abs=0.15)
    assert grains_misfit(volume[6:-6], 0) < 0.06
    assert info("proj")["parts"] == ["bone~00.log", "bone~01.log"]
    if positions == "one":
        assert np.array_equal(stitched("proj/bone.log")[0], volume)
        assert len(stitched("proj/bone~01.log", "--data", "proj/bone~01*.tif")[0]) == ROWS
        os.remove("proj/bone~01.log")
        assert "bone~01.log is missing" in refusal("recon", "proj", *CPU)


@pytest.mark.parametrize("folders", [False, True])
def test_a_waygate_stack_needs_no_option(folders):
    for part, z in enumerate([15.5, -15.8], 1):
        stem = f"skull/skull{part}/skull{part}" if folders else f"skull/skull{part}"
        images(stem + "{:05}.tif", attenuation([0, 0, z], 180.0), 1)
        Path(f"{stem}.pca").write_text(WAYGATE.format(part=part))
    for source in ("skull", f"{stem}.pca"):
        volume, record, _ = stitched(source)
        assert record["parts"][1]["shift"] == pytest.approx([0, 0, -31.3], abs=0.15)
        assert grains_misfit(volume[6:-6], 0) < 0.06


def test_simulated_parts_are_joined():
    size = ("--width", 64, "--rows", 40, "--angles", 160, "--noise", 0.005)
    command("simulate", "-o", "part.h5", *size, "--stack", 2, "--tiles", 2, "--overlap", 0.33)
    volume, record, _ = stitched(*sorted(Path().glob("part_?.h5")), "--stitch")
    assert record["parts"][1]["shift"] == pytest.approx([0, 0, 26.8], abs=0.1)
    assert record["parts"][0]["inputs"][1][1] == pytest.approx([42.88, 0], abs=0.1)
    assert volume.shape == (67, 106, 106)
    assert json.dumps(record["parameters"]["stitch"]) == "true"
