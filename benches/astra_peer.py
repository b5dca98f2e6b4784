"""ASTRA's FDK, projection and SIRT: their times, and how far its FDK is from backray's."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import astra
import astra.experimental
import cupy as cp
import numpy as np

from cuda_peers import ANGLES, SIZE, noise, timed, timed_once

SIDE = 1024


def geometries(side: int) -> tuple[Any, Any]:
    """A full turn about a cube, with the source and the detector three widths from the axis."""
    angles = np.linspace(0, 2 * np.pi, side, endpoint=False)
    cone = astra.create_proj_geom("cone", 2.0, 2.0, side, side, angles, 3.0 * side, 3.0 * side)
    return cone, astra.create_vol_geom(side, side, side)


def leaning(side: int, tilt: float, lamino: float) -> tuple[Any, Any]:
    """That cone with its detector turned by `tilt`, or a parallel beam that leans by `lamino`."""
    cone, cube = geometries(side)
    source, middle, column, row = np.hsplit(astra.geom_2vec(cone)["Vectors"], 4)
    cos, sin = np.cos(np.radians(tilt or lamino)), np.sin(np.radians(tilt or lamino))
    if lamino:
        ray, up = -source / (3 * side), row / 2
        kind, parts = (
            "parallel3d_vec",
            [cos * ray + sin * up, 0 * ray, column / 2, cos * up - sin * ray],
        )
    else:
        kind, parts = (
            "cone_vec",
            [source, middle, cos * column + sin * row, cos * row - sin * column],
        )
    return astra.create_proj_geom(kind, side, side, np.hstack(parts)), cube


def fdk(sinograms: Any, volume: Any) -> None:
    """Fills `volume`. The two are NumPy or CuPy arrays."""
    cone, cube = geometries(len(volume))
    data = [astra.data3d.link("-sino", cone, sinograms), astra.data3d.link("-vol", cube, volume)]
    config = {"type": "FDK_CUDA", "ProjectionDataId": data[0], "ReconstructionDataId": data[1]}
    algorithm = astra.algorithm.create(config)
    astra.algorithm.run(algorithm)
    astra.algorithm.delete(algorithm)
    astra.data3d.delete(data)


def times() -> dict[str, float]:
    """Seconds for each slice."""
    sinograms, volume = noise(SIDE, SIDE, SIDE), noise(SIDE, SIDE, SIDE)
    resident = timed(lambda: fdk(sinograms, volume), samples=3)
    sinograms, volume = sinograms.get(), volume.get()
    cp.get_default_memory_pool().free_all_blocks()
    host = min(timed_once(lambda: fdk(sinograms, volume)) for _ in range(2))
    return {"ASTRA": resident / SIDE, "ASTRA host": host / SIDE}


def iterative_times(scan: Any, cube: Any) -> tuple[float, float]:
    """Seconds for each slice: of a forward projection, and of one more iteration of SIRT."""
    volume, sinograms = noise(*astra.geom_size(cube)), noise(*astra.geom_size(scan))
    projector = astra.create_projector("cuda3d", scan, cube)
    forward = timed(lambda: astra.experimental.direct_FP3D(projector, volume, sinograms), samples=3)
    # Its SIRT takes only the host's arrays, and keeps its own copy on the GPU while it runs.
    sinograms, volume = sinograms.get(), volume.get()
    data = [astra.data3d.link("-sino", scan, sinograms), astra.data3d.link("-vol", cube, volume)]
    config = {"type": "SIRT3D_CUDA", "ProjectionDataId": data[0], "ReconstructionDataId": data[1]}
    algorithm = astra.algorithm.create(config)

    def run(iterations: int) -> float:
        return timed_once(lambda: astra.algorithm.run(algorithm, iterations))

    _, few, many = run(1), run(1), run(9)
    astra.algorithm.delete(algorithm)
    astra.data3d.delete(data)
    return forward / len(volume), (many - few) / 8 / len(volume)


def iterative() -> dict[str, float]:
    """Sixteen parallel slices of 2048², and cubes of 512³."""
    parallel = astra.create_proj_geom("parallel3d", 1.0, 1.0, 16, SIZE, ANGLES)
    times = (
        *iterative_times(parallel, astra.create_vol_geom(SIZE, SIZE, 16)),
        *iterative_times(*geometries(512)),
        iterative_times(*leaning(512, 0.5, 0))[1],
        iterative_times(*leaning(512, 0, 30))[1],
    )
    names = ["ASTRA forward", "ASTRA SIRT", "ASTRA cone forward", "ASTRA cone SIRT"]
    names += ["ASTRA tilted SIRT", "ASTRA lamino SIRT"]
    return dict(zip(names, times, strict=True))


def difference(backray: str, side: int = 256) -> float:
    """The relative L2 difference of the two volumes of some balls, which ASTRA projects."""
    z, y, x = np.indices((side,) * 3, np.float32) / side - 0.5
    balls = [(0, 0, 0, 0.35), (0.12, 0.07, 0.2, 0.08), (-0.15, -0.09, -0.08, 0.05)]
    cube = np.sum([(x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 < r * r for a, b, c, r in balls], 0)
    held, sinograms = astra.create_sino3d_gpu(cube.astype(np.float32), *geometries(side))
    astra.data3d.delete(held)
    theirs = np.zeros(cube.shape, np.float32)
    fdk(sinograms.copy(), theirs)

    with tempfile.TemporaryDirectory() as folder:
        scan, volume = Path(folder, "scan.npy"), Path(folder, "volume.npy")
        np.save(scan, np.ascontiguousarray(sinograms.transpose(1, 0, 2)))
        options = (
            f"--input-kind attenuation --angles 0:360 --center {(side - 1) / 2} --pad zero --quiet "
            f"--source-to-axis {3 * side}mm --pixel-size 1mm"
        )
        subprocess.run([backray, "recon", scan, "-o", volume, *options.split()], check=True)
        # ASTRA's y grows with the row.
        ours = np.load(volume)[:, ::-1]
    inside = np.hypot(x, y) < 0.45
    return float(np.linalg.norm((ours - theirs)[inside]) / np.linalg.norm(theirs[inside]))


def random_poses(side: int = 128, count: int = 64) -> float:
    """The relative L2 difference of the two projections of soft balls, seen from all sides."""
    import backray  # Only this needs the Python package.

    random = np.random.default_rng(0)
    z, y, x = np.indices((side,) * 3) - (side - 1) / 2
    balls = np.multiply(
        [(0, 0, 0, 0.3), (0.12, 0.07, 0.2, 0.08), (-0.15, -0.09, -0.08, 0.05)], side
    )
    depths = (r - np.sqrt((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) for a, b, c, r in balls)
    cube = np.sum([np.clip(depth + 0.5, 0, 1) for depth in depths], 0).astype(np.float32)
    upright = np.array([[0, -2 * side, 0], [0, 2 * side, 0], [2, 0, 0], [0, 0, 2.4]])
    moved = upright + random.normal(size=(count, 4, 3)) * np.array([[9], [9], [0.1], [0.1]])
    vectors = (moved @ np.linalg.qr(random.normal(size=(count, 3, 3)))[0]).reshape(count, 12)
    scan = astra.create_proj_geom("cone_vec", side, side, vectors)
    held, theirs = astra.create_sino3d_gpu(cube, scan, astra.create_vol_geom(side, side, side))
    astra.data3d.delete(held)
    ours = backray.Projector((side, side), vectors=vectors, volume_shape=cube.shape)(cube[:, ::-1])
    return float(np.linalg.norm(ours.transpose(1, 0, 2) - theirs) / np.linalg.norm(theirs))
