"""LEAP's helical filtered backprojection and its FDK, on the cases of `backray bench`."""

import numpy as np
import torch
from leapctype import tomographicModels

from cuda_peers import timed, timed_once

SIDE = 1024


def seconds(turns: int, rows: int, pitch: float) -> list[float]:
    """For each slice of a cube: resident, and from host to host."""
    leap, views = tomographicModels(), turns * SIDE
    degrees = np.arange(views, dtype=np.float32) * 360 / SIDE
    middle = ((rows - 1) / 2, (SIDE - 1) / 2)
    distances = (3.0 * SIDE, 6.0 * SIDE)
    leap.set_conebeam(
        views, rows, SIDE, 2.0, 2.0, *middle, degrees, *distances, 0.0, pitch / np.pi / 2
    )
    leap.set_volume(SIDE, SIDE, SIDE, 1.0, 1.0)
    # The quicker of its backprojectors, and the one that is like ours.
    leap.set_projector("VD")
    frames = torch.rand(views, rows, SIDE, device="cuda")
    volume = torch.zeros(SIDE, SIDE, SIDE, device="cuda")
    resident = timed(lambda: leap.FBP(frames, volume), samples=1)
    if not volume.isfinite().all() or not volume.any():
        raise RuntimeError("LEAP gave no volume")
    arrays = frames.cpu().numpy(), volume.cpu().numpy()
    return [resident / SIDE, timed_once(lambda: leap.FBP(*arrays)) / SIDE]


def times() -> dict[str, float]:
    names = ["LEAP helical", "LEAP helical host", "LEAP", "LEAP host"]
    return dict(zip(names, seconds(5, SIDE // 4, SIDE / 4) + seconds(1, SIDE, 0), strict=True))
