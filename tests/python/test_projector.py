"""The projector, the solvers on arrays, and `radon`."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator, lsqr
from skimage.transform import radon

import backray
from support import discs, error

PARTS = [
    (0, 0, 0.36, 0.5),
    (0.13, -0.07, 0.09, 1),
    (-0.19, 0.11, 0.05, -0.3),
    (0.02, 0.24, 0.02, 2),
]


def phantom(width, theta):
    """A sinogram with noise of 0.01, and its true slice."""
    parts = [(x * width, y * width, r * width, 2 * value / width) for x, y, r, value in PARTS]
    y, x = (np.mgrid[: 4 * width, : 4 * width] + 0.5) / 4 - width / 2
    fine = sum(value * (np.hypot(x - a, y - b) < r) for a, b, r, value in parts)
    noise = np.random.default_rng(0).normal(0, 0.01, (len(theta), width))
    return discs(width, theta, parts) + noise, fine.reshape(width, 4, width, 4).mean((1, 3))


@pytest.mark.parametrize(
    ("views", "span", "limits"), [(24, 180, (0.135, 0.0425)), (120, 120, (0.22, 0.051))]
)
def test_the_defaults_need_no_tuning(views, span, limits):
    theta = np.radians(np.arange(views) * span / views)
    (y, truth), A = phantom(128, theta), backray.Projector((1, 128), theta, device="cpu")
    inside = np.hypot(*(np.mgrid[:128, :128] - 63.5)) < 62.5
    found = backray.sirt(A, y, 200, nonnegative=True), backray.tv(A, y)
    assert all(
        error(x[inside], truth[inside]) < most for x, most in zip(found, limits, strict=True)
    )
    with pytest.warns(backray.Notice, match='method="tv"'):
        backray.fbp(y, theta, device="cpu")


def test_tv_stops_by_itself_and_takes_its_weight_from_the_sample():
    theta, seen = np.arange(72) * np.pi / 72, []
    A = backray.Projector((1, 64), theta, device="cpu")
    random = np.random.default_rng(0)
    disc = np.hypot(*(np.mgrid[:64, :64] - 31.5)) < 28
    grains = np.kron(random.random((32, 32)), np.ones((2, 2)))
    truth = disc * grains / 32
    y = A(truth) + random.normal(0, 0.02, (72, 64))
    # So few iterations get the weight that suits even materials, with no trials.
    usual, chosen = (error(backray.tv(A, y, iterations), truth) for iterations in (20, 300))
    assert chosen < 0.8 * usual
    backray.tv(A, y, callback=lambda iteration, *_: seen.append(iteration))
    assert len(seen) < 60


@pytest.mark.parametrize("options", [{"iterations": 2}, {"iterations": 3}, {"tv_weight": 1e6}])
def test_tv_keeps_the_mass_at_any_setting(options):
    theta = np.arange(36) * np.pi / 36
    A = backray.Projector((1, 32), theta, device="cpu")
    disc = np.hypot(*(np.mgrid[:32, :32] - 15.5)) < 11
    assert backray.tv(A, A(disc), **options).sum() == pytest.approx(disc.sum(), 0.25)


def test_tv_gains_by_knowing_that_dark_rays_are_noisy():
    theta = np.arange(60) * np.pi / 60
    A, truth = backray.Projector((1, 64), theta, device="cpu"), phantom(64, theta)[1]
    truth[28:36, 8:56] += 0.09
    y = -np.log(np.random.default_rng(0).poisson(3000 * np.exp(-A(truth))).clip(1) / 3000)
    knowing, plain = (error(backray.tv(A, y, counts=counts), truth) for counts in (True, False))
    assert knowing < 0.9 * plain


def test_scipy_solves_with_it_as_cgls_does():
    theta = np.arange(20) * np.pi / 20
    (y, _), A = phantom(32, theta), backray.Projector((1, 32), theta, device="cpu")
    theirs = lsqr(A, y.ravel(), iter_lim=5)[0].reshape(32, 32)
    assert error(backray.cgls(A, y, 5), theirs) < 1e-3
    assert np.array_equal(aslinearoperator(A).T @ y.ravel(), A.T(y).ravel())
    assert np.array_equal(pickle.loads(pickle.dumps(A))(theirs), A.T.T @ theirs)


def test_a_cone_has_the_units_of_fbp():
    theta, beam = (
        np.arange(60) * np.pi / 30,
        {"source_to_axis": 0.1, "pixel_size": 1e-3, "tilt": 0.03},
    )
    z, y, x = np.indices((20, 32, 32))
    blob = np.exp(-((x - 20) ** 2 + (y - 12) ** 2 + (z - 11) ** 2) / 18)
    scan = backray.Projector((20, 32), theta, 16.2, device="cpu", **beam)(blob)
    assert error(backray.fbp(scan, theta, 16.2, device="cpu", **beam), blob) < 0.07


def test_a_callback_sees_each_iteration_and_can_end_them():
    theta, seen = np.arange(8) * np.pi / 8, []
    (y, _), A = phantom(24, theta), backray.Projector((1, 24), theta, device="gpu")

    def watch(iteration, volume, residual):
        assert residual == pytest.approx(error(A(volume), y), 1e-3)
        seen.append(volume)
        return iteration == 3

    third = backray.sirt(A, y, callback=watch)
    assert len(seen) == 3
    assert np.array_equal(backray.sirt(A, y, 1, x0=seen[1]), third)
    with pytest.raises(ZeroDivisionError):
        backray.tv(A, y, callback=lambda *_: 1 / 0)


def test_mistakes_are_named():
    A = backray.Projector((2, 8), [0, 1, 2], device="cpu")
    cone = {"source_to_axis": 1, "pixel_size": 0.01}
    for call, cause in [
        (lambda: A(np.ones((8, 8))), r"\(2, 8, 8\)"),
        (lambda: backray.sirt(A, np.ones((2, 3, 8))), r"\(3, 2, 8\)"),
        (lambda: backray.tv(A, np.full(A.range, np.nan)), "not finite"),
        (lambda: backray.cgls(A, np.ones(A.range), -1), "iterations"),
        (lambda: backray.Projector((1, 8), np.arange(180), device="cpu"), "degrees"),
        (lambda: backray.Projector((1, 8), [0, 1], method="fourier", device="cpu", **cone), "cone"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.filterwarnings("ignore:.*reconstruction circle")
@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_radon_is_scikit_images(device):
    random = np.random.default_rng(0)
    for image, arguments, keywords in [
        (random.random((32, 32)), (), {}),
        (random.random((21, 34), np.float32), ([0, 45, 90, 201.5],), {}),
        (random.integers(0, 255, (17, 12), np.uint8), ([-30, 10], False), {}),
        (random.integers(-99, 99, (9, 9), np.int16), ([33],), {"preserve_range": True}),
    ]:
        ours = backray.radon(image, *arguments, **keywords, device=device)
        theirs = radon(image, *arguments, **keywords)
        assert ours.dtype == theirs.dtype
        assert error(ours, theirs) < 1e-5


def test_torch_is_not_imported_unasked():
    code = "import sys, backray; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_transposed_projector_is_copied_and_pickled():
    theta = np.radians(np.arange(0, 180, 10))
    back, sinogram = (
        backray.Projector((1, 32), theta, device="cpu").T,
        phantom(32, theta)[0].ravel(),
    )
    for twin in (copy.deepcopy(back), pickle.loads(pickle.dumps(back))):
        np.testing.assert_array_equal(twin @ sinogram, back @ sinogram)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "fourier"},
        {"volume_shape": (2, 7, 7)},
        {"source_to_axis": 30, "pixel_size": 1},
    ],
)
def test_a_batch_equals_its_items(device, options):
    A = backray.Projector((2, 9), np.arange(5) * 0.7, device=device, **options)
    for own in (A, A.T):
        batch = np.random.default_rng(0).normal(size=(3, 2, *own.domain))
        expected = [[own(item) for item in pair] for pair in batch]
        np.testing.assert_allclose(own(batch), expected, atol=1e-5)


def test_scipy_solves_within_bounds_and_on_the_normal_equations():
    from scipy.optimize import lsq_linear
    from scipy.sparse.linalg import cg

    A = backray.Projector((1, 12), np.arange(30) * np.pi / 30, device="cpu")
    truth = np.zeros(A.domain)
    truth[:, 3:8, 4:9] = 1
    y = A(truth).ravel()
    assert abs(lsq_linear(A, y, (0, 1), max_iter=30).x - truth.ravel()).max() < 0.05
    normal = A.T @ A
    assert np.array_equal(normal(truth), A.T(A(truth)))
    assert abs(cg(normal, A.T @ y, maxiter=100)[0] - truth.ravel()).max() < 0.05
    assert np.array_equal((2 * A @ np.ones((144, 2)))[:, 1], 2 * A.matvec(np.ones(144)))
    with pytest.raises(ValueError, match="cannot follow"):
        A @ A
