"""Times `tv` on a foam, beside mbirjax if that can be imported.

    python benches/solvers.py [SIDE]

The foam is 512³ by default, seen in a quarter as many views with 10⁴ photons, from three widths
away. Each tool projects it with its own projector, and reconstructs it with its defaults.
"""

import sys
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

import backray

Floats = NDArray[np.float32]
PHOTONS = 1e4


def foam(side: int) -> Floats:
    """A cylinder with balls, two thirds of them empty and the rest twice as dense."""
    random, places = np.random.default_rng(0), np.arange(side, dtype=np.float32) - (side - 1) / 2
    radius, half_height = 0.42 * side, 0.35 * side
    disc = np.clip(radius + 0.5 - np.hypot(places[:, None], places), 0, 1)
    density = np.ones((side,) * 3, np.float32)
    for index in range(round(3000 * (side / 512) ** 3)):
        size = 2 + 14 * random.random() ** 2
        across = (radius - size) * np.sqrt(random.random()) * np.exp(2j * np.pi * random.random())
        middle = (half_height - size) * random.uniform(-1, 1), across.imag, across.real
        near = [np.flatnonzero(abs(places - at) < size + 1) for at in middle]
        z, y, x = np.ix_(*(places[k] - at for k, at in zip(near, middle, strict=True)))
        inside = np.clip(size + 0.5 - np.sqrt(z * z + y * y + x * x), 0, 1)
        density[np.ix_(*near)] += inside * (2 * (index % 3 == 0) - density[np.ix_(*near)])
    density *= np.clip(half_height + 0.5 - abs(places), 0, 1)[:, None, None] * (2.4 / side)
    density *= disc
    return density


def measured(clean: Floats) -> Floats:
    counts = np.random.default_rng(1).poisson(PHOTONS * np.exp(-clean))
    return np.asarray(-np.log(counts / PHOTONS), np.float32)


def report(name: str, work: Callable[[], Any], truth: Floats) -> None:
    """The second run's time, since the first compiles."""
    for _ in range(2):
        start = time.perf_counter()
        found = np.asarray(work())
        seconds = time.perf_counter() - start
    error = np.sqrt(np.sum((found - truth) ** 2, dtype=float) / np.sum(truth**2, dtype=float))
    print(f"| {name} | {seconds:.2f} s | {error:.3f} |", flush=True)


def main() -> None:
    side = int(sys.argv[1]) if len(sys.argv) > 1 else 512
    truth, theta = foam(side), np.linspace(0, 2 * np.pi, side // 4, endpoint=False)
    beam: dict[str, Any] = {"source_to_axis": 3.0 * side, "pixel_size": 1.0}
    A = backray.Projector((side, side), theta, mask=True, **beam)
    y = measured(A(truth))
    warnings.simplefilter("ignore", backray.Notice)
    report("FDK", lambda: backray.fbp(y, theta, progress=False, **beam), truth)
    report("`tv`", lambda: backray.tv(A, y, progress=False), truth)
    report("`tv`, from counts", lambda: backray.tv(A, y, counts=True, progress=False), truth)

    if find_spec("mbirjax"):
        import mbirjax

        distances = {"source_detector_dist": 6.0 * side, "source_iso_dist": 3.0 * side}
        model = mbirjax.ConeBeamModel(y.shape, theta, **distances)
        # Its pixels are 1 at the detector, so its voxels are a half. Its slices come last.
        model.set_params(verbose=0)
        own = 2 * truth.transpose(1, 2, 0)
        theirs = measured(np.asarray(model.forward_project(own)))
        report("mbirjax", lambda: model.recon(theirs)[0], own)


if __name__ == "__main__":
    main()
