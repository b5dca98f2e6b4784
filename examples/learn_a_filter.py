"""Learns the filter of a filtered backprojection for noisy scans of 24 views, with PyTorch.

The filter starts as the ramp. Its gradient comes through the transpose of the projector.
"""

import numpy as np
import torch

import backray
from backray.torch import Projection

SIZE, VIEWS = 48, 24
A = backray.Projector((1, SIZE), np.arange(VIEWS) * np.pi / VIEWS, mask=True)
project, backproject = Projection(A), Projection(A.T)


def discs(count: int) -> torch.Tensor:
    """A batch of slices, (count, 1, SIZE, SIZE), each of three random discs."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, SIZE)] * 2, indexing="ij")
    a, b, radius = torch.rand(3, count, 3, 1, 1) - 0.5
    return (torch.hypot(x - 0.7 * a, y - 0.7 * b) < 0.3 + 0.3 * radius).sum(1, True).float()


def error(gains: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    scan = project(truth)
    spectra = torch.fft.rfft(scan + 2 * torch.randn_like(scan), 2 * SIZE)
    filtered = torch.fft.irfft(spectra * gains)[..., :SIZE]
    return torch.dist(backproject(filtered) * np.pi / VIEWS, truth) / torch.linalg.norm(truth)


torch.manual_seed(0)
ramp = torch.fft.rfftfreq(2 * SIZE).clamp(min=0.1 / SIZE)
window = torch.ones_like(ramp, requires_grad=True)
optimizer = torch.optim.Adam([window], lr=0.05)
for _ in range(40):
    optimizer.zero_grad()
    torch.autograd.backward(error(ramp * window, discs(4)))
    optimizer.step()

with torch.no_grad():
    unseen = discs(16)
    print(f"error with the ramp: {error(ramp, unseen):.3f}")
    print(f"with the learnt filter: {error(ramp * window, unseen):.3f}")
