"""Times backray's CPU path beside other CPU tools, on the same cores.

    python benches/cpu_peers.py

It needs the backray package, astra-toolbox, algotom and scikit-image. With --gridrec it needs
only TomoPy, and compares the two Fourier methods.
"""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np

import backray

WIDTH, ANGLES, SLICES = 1024, 900, 16
CORES = len(os.sched_getaffinity(0))
THETA = np.linspace(0, np.pi, ANGLES, endpoint=False)


def sinogram(center: float) -> Any:
    columns, result = np.arange(WIDTH) - center, np.zeros((ANGLES, WIDTH))
    for x, y, radius in ((0, 0, 400), (120, -80, 60), (-200, 150, 25)):
        offset = columns - (x * np.cos(THETA) - y * np.sin(THETA))[:, None]
        result += np.sqrt(np.maximum(radius**2 - offset**2, 0)) / 400
    return (result + np.random.default_rng(0).normal(0, 0.01, result.shape)).astype(np.float32)


def best(work: Callable[[], object], runs: int = 2) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def astra(data: Any) -> None:
    import astra

    volume = astra.create_vol_geom(WIDTH, WIDTH)
    geometry = astra.create_proj_geom("parallel", 1.0, WIDTH, THETA)
    astra.create_reconstruction("FBP", astra.create_projector("linear", geometry, volume), data)


def scikit_image(data: Any) -> None:
    from skimage.transform import iradon

    iradon(data.T, np.degrees(THETA))


def gridrec() -> None:
    import tomopy

    width, theta = 2000, np.linspace(0, np.pi, 1800, endpoint=False, dtype=np.float32)
    offsets = np.arange(width) - (width - 1) / 2
    disc = 2 * np.sqrt(np.maximum(800**2 - offsets**2, 0), dtype=np.float32)
    stack = np.tile(disc, (len(theta), 2 * SLICES, 1))
    ours = backray.Reconstructor(width, theta, method="fourier", device="cpu")
    options = {"algorithm": "gridrec", "filter_name": "ramlak", "ncore": CORES}
    inside = np.hypot(*np.meshgrid(offsets, offsets)) < 700
    tools: dict[str, Callable[[], Any]] = {
        "backray": lambda: ours(stack, progress=False),
        "gridrec": lambda: tomopy.recon(stack, theta, (width - 1) / 2, **options),
    }
    for name, work in tools.items():
        values = work()[0][inside]
        each = best(work, 3) * CORES / stack.shape[1]
        print(f"{name}: {each * 1e3:.0f} core-ms; 1 is {values.mean():.4f} ± {values.std():.4f}")


def main() -> None:
    from algotom.prep.calculation import find_center_vo
    from algotom.rec.reconstruction import fbp_reconstruction

    data, center = sinogram(511.5), 511.5
    stack = np.repeat(data[:, None], SLICES, axis=1)
    seconds = {}
    for method in ("direct", "fourier"):
        reconstructor = backray.Reconstructor(WIDTH, THETA, method=method, device="cpu")
        seconds[f"backray {method}"] = best(lambda r=reconstructor: r(stack), 5) / SLICES  # type: ignore[misc]
    options = {"filter_name": None, "apply_log": False, "gpu": False}
    seconds["algotom"] = best(lambda: fbp_reconstruction(data, center, THETA, **options))
    # These two use one core, so each core gets a slice of its own.
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        for name, peer in (("ASTRA", astra), ("scikit-image", scikit_image)):
            seconds[name] = best(lambda p=peer: list(pool.map(p, [data] * CORES))) / CORES  # type: ignore[misc]
    print(f"{WIDTH}² from {ANGLES} angles on {CORES} cores, per slice")
    for name, value in seconds.items():
        print(f"{name:16} {value * 1e3:8.1f} ms  {value / seconds['backray direct']:6.1f} x")

    shifted, found = sinogram(530.3), []
    ours = best(lambda: found.append(backray.find_center(shifted, THETA)))
    theirs = best(lambda: found.append(find_center_vo(shifted, ncore=CORES)))
    print(f"centre 530.3: backray {found[0]} in {ours:.3f} s, algotom {found[2]} in {theirs:.2f} s")
    print(f"{theirs / ours:.0f} times faster")


if __name__ == "__main__":
    (gridrec if "--gridrec" in sys.argv else main)()
