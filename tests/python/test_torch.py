"""scripts/test runs these in an environment of their own."""

import copy
import re
import subprocess
import sys

import numpy as np
import pytest

import backray
from support import ROOT

torch = pytest.importorskip("torch")
THETA = np.arange(5) * 0.7


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("beam", [{}, {"source_to_axis": 20.0, "pixel_size": 1.0}])
def test_gradients_match_finite_differences(device, beam):
    module = backray.torch.Projection(backray.Projector((2, 5), THETA, device=device, **beam))
    torch.manual_seed(0)
    for own in (module, module.T):
        values = torch.randn(own.A.domain, dtype=torch.float64, requires_grad=True)
        # The map is linear, so a long step is exact, and hides the rounding of float32.
        assert torch.autograd.gradcheck(own, values, eps=1.0, atol=1e-5)
        assert torch.autograd.gradgradcheck(own, values, eps=1.0, atol=1e-5, fast_mode=True)


def test_batch_axes_come_first():
    A = backray.Projector((2, 8), THETA, device="cpu")
    module, batch = copy.deepcopy(backray.torch.Projection(A)), torch.randn(3, 2, 2, 8, 8).mT
    found = module(batch.requires_grad_())
    assert (found.shape, found.dtype) == ((3, 2, 5, 2, 8), torch.float32)
    assert np.array_equal(found[2, 1].detach(), A(batch[2, 1].detach().numpy()))
    found[1].sum().backward()
    assert np.array_equal(batch.grad[1, 0], A.T(np.ones(A.range)))
    assert not batch.grad[0].any()
    assert module(batch[:0]).shape == (0, 2, 5, 2, 8)
    with pytest.raises(ValueError, match=r"end in \(2, 8, 8\)"):
        module(torch.zeros(8, 8))


def test_torch_func_transforms_it():
    A = backray.Projector((2, 8), THETA, device="cpu")
    module, batch = backray.torch.Projection(A), torch.randn(2, 8, 3, 8)
    gradient = torch.func.grad(lambda x: module(x).square().sum() / 2)
    found = torch.func.vmap(gradient, in_dims=2)(batch)
    for item, own in zip(batch.unbind(2), found, strict=True):
        assert np.allclose(own, A.T(A(item.numpy())), atol=1e-4)
    _, slope = torch.func.jvp(module, (found[0],), (found[1],))
    assert np.array_equal(slope, A(found[1].numpy()))


def test_the_example_learns():
    text = subprocess.check_output([sys.executable, ROOT / "examples/learn_a_filter.py"], text=True)
    ramp, learnt = map(float, re.findall(r"\d\.\d+", text))
    assert learnt < 0.8 * ramp
