"""CUDA tensors and CuPy arrays. These need an NVIDIA card, so `scripts/test-cuda` runs them."""

import cupy as cp
import numpy as np
import pytest
import torch

import backray
from backray import _cuda

THETA = np.arange(40) * np.pi / 20
BEAMS = [{}, {"method": "fourier"}, {"source_to_axis": 100.0, "pixel_size": 1.0, "tilt": 0.01}]
KINDS = [cp.asarray, lambda values: torch.as_tensor(values, device="cuda")]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def check(found, expected, given):
    assert (type(found), found.device) == (type(given), given.device)
    assert np.array_equal(cp.from_dlpack(found).get(), expected)


@pytest.fixture
def on_card(monkeypatch):
    def to_host(values):
        assert _cuda.library(values) is None, "it left the card"
        return values

    monkeypatch.setattr(_cuda, "to_host", to_host)


@pytest.mark.parametrize("beam", BEAMS)
@pytest.mark.parametrize("put", KINDS)
@pytest.mark.usefixtures("on_card")
def test_results_have_the_bits_of_the_hosts(put, beam):
    A = backray.Projector((6, 33), THETA, device="gpu", **beam)
    for own in (A, A.T):
        for values in (noise(*own.domain), noise(2, 3, *own.domain)):
            given = put(values.astype(np.float64).swapaxes(-1, -2).copy()).swapaxes(-1, -2)
            check(own(given), own(values), given)
    values, options = noise(*A.range), {"device": "gpu", "rings": True, **beam}
    given, expected = put(values), backray.fbp(values, THETA, **options)
    check(backray.fbp(given, THETA, **options), expected, given)
    out = put(np.zeros_like(expected))
    assert backray.fbp(given, THETA, out=out, **options) is out
    check(out, expected, given)


@pytest.mark.parametrize("beam", BEAMS)
@pytest.mark.parametrize("put", KINDS)
@pytest.mark.usefixtures("on_card")
def test_solvers_stay_on_the_card(put, beam):
    A = backray.Projector((20, 33), THETA, device="gpu", mask=True, **beam)
    ball = np.linalg.norm(np.indices(A.domain).T - (9, 15, 17), axis=-1).T < 8
    # The second sample goes on beyond the detector.
    for clean in (A(ball), A(ball) + 20):
        y, start = clean + 0.1 * noise(*A.range), noise(*A.domain)
        check(backray.cgls(A, put(y), 3), backray.cgls(A, y, 3), put(y))
        found = backray.sirt(A, put(y), 3, x0=put(start))
        check(found, backray.sirt(A, y, 3, x0=start), put(y))
        found, expected = cp.from_dlpack(backray.tv(A, put(y))).get(), backray.tv(A, y)
        assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.usefixtures("on_card")
def test_work_on_another_stream_is_waited_for():
    A, values = backray.Projector((6, 33), THETA, device="gpu"), noise(6, 33, 33)
    source = torch.as_tensor(values, device="cuda")
    for factor in (2, 4):
        with torch.cuda.stream(torch.cuda.Stream()):
            given = torch.zeros_like(source)
            torch.cuda._sleep(200_000_000)
            given += factor * source
            check(A(given), A(factor * values), given)


@pytest.mark.usefixtures("on_card")
def test_gradients_stay_on_the_card():
    A, values = backray.Projector((1, 33), THETA, device="gpu"), noise(4, 1, 33, 33)
    module, given = backray.torch.Projection(A), torch.as_tensor(values, device="cuda")
    gradient = torch.func.grad(lambda x: module(x).square().sum() / 2)
    check(torch.func.vmap(gradient)(given), A.T(A(values)), given)


@pytest.mark.usefixtures("on_card")
def test_large_buffers_are_given_back():
    A = backray.Projector((80, 1024), THETA, device="gpu")
    given, free = torch.ones(A.domain, device="cuda"), []
    for _ in range(4):
        assert A(given)[0, -1, 500].item() == pytest.approx(1024)
        free.append(torch.cuda.mem_get_info()[0])
    assert free[1] - free[3] < 100 << 20


@pytest.mark.parametrize("put", KINDS)
def test_what_cannot_stay_is_copied(put):
    A, values = backray.Projector((2, 33), THETA, device="cpu"), noise(40, 2, 33)
    given = put(values)
    check(A.T(given), A.T(values), given)
    check(backray.fbp(given, THETA, device="cpu"), backray.fbp(values, THETA, device="cpu"), given)
    check(backray.cgls(A, given, 3), backray.cgls(A, values, 3), given)
    with pytest.raises(TypeError, match="real numbers"):
        A.T(given * 1j)
