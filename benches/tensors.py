"""Times the projection and the gradient of CUDA tensors, beside ASTRA on CuPy arrays.

    python benches/tensors.py

It needs the backray package, PyTorch and CuPy. ASTRA is timed if it can be imported.
"""

from importlib.util import find_spec

import cupy as cp
import numpy as np
import torch

import backray
import backray.torch
from cuda_peers import noise, timed

BATCH, SIDE = 16, 512
THETA = np.arange(SIDE) * np.pi / SIDE


def ours(rows: int) -> float:
    module = backray.torch.Projection(backray.Projector((rows, SIDE), THETA, device="gpu"))
    images = torch.randn(BATCH // rows, rows, SIDE, SIDE, device="cuda", requires_grad=True)
    weights = torch.randn_like(module(images))
    return timed(lambda: torch.autograd.grad(module(images), images, weights))


def astra_seconds() -> float:
    import astra

    grid = astra.create_vol_geom(SIDE, SIDE, BATCH)
    views = astra.create_proj_geom("parallel3d", 1, 1, BATCH, SIDE, THETA)
    projector = astra.create_projector("cuda3d", views, grid)
    images, sinograms = noise(BATCH, SIDE, SIDE), noise(BATCH, SIDE, SIDE)
    gradient = cp.empty_like(images)

    def both() -> None:
        astra.projector3d.direct_FP(projector, images, out=sinograms)
        astra.projector3d.direct_BP(projector, sinograms, out=gradient)

    return timed(both)


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    print(f"a batch of {BATCH} images: {ours(1) * 1e3:.2f} ms")
    print(f"one volume of as many rows: {ours(BATCH) * 1e3:.2f} ms")
    if find_spec("astra"):
        print(f"ASTRA: {astra_seconds() * 1e3:.2f} ms")
