"""A volume's own voxels: `--voxel-size`, `--volume-shape` and `--rotate`."""

from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pytest
import tifffile
import zarr

import backray
import backray.dask
from poses import SHAPE, TURN, circle, misfit, project
from support import error, refusal
from test_released import opened

FRAMES = {
    "cone": project(circle()),
    "parallel": project(circle() * np.repeat([-1, 0, 0.5, 0.5], 3), parallel=True),
}
BEAMS = {"cone": {"source_to_axis": 150.0, "pixel_size": 1.0}, "parallel": {}}
GRIDS = {
    "turned": (None, 1, (30, 0, 0)),
    "cropped": ((21, 40, 45), 1, (0, 0, 0)),
    "stood up": ((44, 40, 42), 1, (25, 80, -40)),
    "laid down": (None, 1, (0, 90, 10)),
    "coarse": (None, 2.3, (0, 0, 0)),
    "fine": ((20, 60, 64), 0.7, (-100, 0, 0)),
}


def job(beam, output="out.npy", **options):
    if not Path("scan.npy").exists():
        np.save("scan.npy", FRAMES[beam])
    given = {"input_kind": "attenuation", "angles": "0:360", "center": 31.5, "device": "cpu"}
    given |= {"pixel_size": 1e-3, "overwrite": "shard" not in options}
    if beam == "cone":
        given |= {"source_to_axis": 0.15, "direction": "forward"}
    backray.recon("scan.npy", output, **given | options)
    return opened(output)[0] if output.endswith(".npy") else None


@pytest.mark.filterwarnings("ignore::backray.Notice")
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(
    ("beam", "method"),
    [
        *(("parallel", method) for method in ("direct", "fourier", "cgls")),
        *(("cone", method) for method in ("direct", "cgls")),
    ],
)
def test_every_method_takes_every_grid(beam, method, grid):
    shape, voxel, degrees = GRIDS[grid]
    options = {"volume_shape": shape, "voxel_size": voxel * 1e-3, "rotate": degrees}
    volume = job(beam, method=method, iterations=12 if method == "cgls" else None, **options)
    assert shape in (None, volume.shape)
    assert misfit(volume, voxel, degrees=degrees) < 0.06


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("beam", BEAMS)
def test_a_turn_interpolates_nothing_again(beam, device):
    noise = np.random.default_rng(0).normal(size=(len(TURN), *SHAPE)).astype("f4")
    options = {"device": device, "volume_shape": (36, 36, 36), **BEAMS[beam]}
    plain = backray.fbp(noise, TURN, **options)
    for turns, axes in [((1, 0, 0), (1, 2)), ((0, 1, 0), (0, 1)), ((0, 0, 1), (0, 2))]:
        found = backray.fbp(noise, TURN, rotate=np.multiply(turns, np.pi / 2), **options)
        assert error(found, np.rot90(plain, axes=axes)) < 1e-4
    oblique = backray.fbp(noise, TURN, rotate=0.3, **options)
    assert error(oblique, backray.fbp(noise, TURN + 0.3, **options)) < 1e-4


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("method", ["direct", "fourier"])
def test_coarse_voxels_do_not_alias(method, device):
    # Layers and shells of this period would fold to nearly nothing in voxels of three pixels.
    z, y, x = np.indices((45, 63, 63)) - np.reshape([22, 31, 31], (3, 1, 1, 1))
    for across in (z, np.hypot(x, y)):
        ripples = np.cos(2 * np.pi * across / 3.2) * np.exp(-((np.hypot(x, y) / 24) ** 8))
        frames = backray.Projector((45, 63), TURN, device="cpu")(ripples)
        fine, coarse = (
            backray.fbp(frames, TURN, voxel_size=size, method=method, device=device) / size
            for size in (1, 3)
        )
        assert coarse.shape == (15, 21, 21)
        assert coarse[2:-2].std() < 0.15 * fine[7:-7:3, 1::3, 1::3].std()


@pytest.mark.parametrize("beam", BEAMS)
@pytest.mark.parametrize("grid", ["stood up", "coarse"])
def test_a_grid_gives_the_same_bits_however_the_work_is_cut(beam, grid):
    shape, voxel, degrees = GRIDS[grid]
    options = {"volume_shape": shape, "voxel_size": voxel * 1e-3, "rotate": degrees}
    whole = job(beam, **options)
    assert np.array_equal(job(beam, rows=(5, 9), **options), whole[5:9])
    assert np.array_equal(job(beam, roi="3:20,6:11", **options), whole[:, 6:11, 3:20])
    for index in range(3):
        job(beam, "parts", shard=(index, 3), **options)
    assert np.array_equal(opened("parts")[0], whole)

    options = {"volume_shape": shape, "voxel_size": voxel, "rotate": np.radians(degrees)}
    options |= {"device": "cpu", **BEAMS[beam]}
    lazy = backray.dask.fbp(da.from_array(FRAMES[beam], chunks=(-1, 7, -1)), TURN, **options)
    assert np.array_equal(lazy.compute(), backray.fbp(FRAMES[beam], TURN, **options))


def test_a_turned_volume_covers_what_was_measured():
    assert error(job("parallel", rotate=(0, 90)), np.rot90(job("parallel"), axes=(0, 1))) < 1e-4


def test_every_output_states_the_voxels_size():
    for name in ("v.npy", "v.h5", "v.zarr", "v.tif", "v"):
        job("cone", name, voxel_size="2.5mm")
        assert opened(name)[1]["voxel_size_m"] == pytest.approx(2.5e-3)
    with h5py.File("v.h5") as file:
        assert file["exchange/data"].attrs["element_size_um"] == pytest.approx([2500] * 3)
    with tifffile.TiffFile("v.tif") as file:
        assert file.imagej_metadata["spacing"] == pytest.approx(2500)
    assert "2500" in str(dict(zarr.open_group("v.zarr", mode="r").attrs))


def test_values_per_length_do_not_depend_on_the_voxels():
    for size in ("1mm", "2mm"):
        volume = job("cone", voxel_size=size, units="cm", volume_shape=(3, 3, 3))
        assert volume.mean() == pytest.approx(0.1, rel=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--voxel-size", "2um"), "--pixel-size"),
        (("--volume-shape", "9,99999999,99999999"), "99999999"),
        (("--pixel-size", "1mm", "--voxel-size", "1nm"), "voxel"),
    ],
)
def test_a_grid_that_cannot_be_is_refused(options, cause):
    np.save("scan.npy", FRAMES["parallel"])
    scan = ("scan.npy", "--input-kind", "attenuation", "--angles", "0:360", "--center", 31.5)
    assert cause in refusal("recon", *scan, "-o", "out.npy", "--device", "cpu", *options)
