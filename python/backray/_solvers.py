"""Iterative reconstruction of arrays."""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _cuda, _native
from ._arrays import Floats
from ._digest import digest
from ._projector import Projector
from ._running import Progress, Watcher, open_device

Callback = Callable[[int, Floats, float], object]


def _on_card(A: Projector, y: Any, x0: Any, progress: Progress, asked: dict[str, Any]) -> Any:
    """None if the solver cannot run on the card that holds `y`."""
    data, shape = A.T._take("y", y)
    data = _cuda.as_float32(data).reshape(A.range)
    found = digest(data, *A._inner.edges())
    model, corner, kept = A._inner.model(asked, found)
    inner = tuple(slice(at, at + length) for at, length in zip(corner, A.domain, strict=True))

    def start(volume: Any) -> None:
        given = A._take("x0", x0)[0].reshape(A.domain)
        given = given if _cuda.library(given) else _cuda.like(given, y)
        if not _cuda.library(given).isfinite(given).all():
            raise ValueError("the starting volume holds values that are not finite")
        nearest = (np.arange(model[0]) - corner[0]).clip(0, A.domain[0] - 1)
        volume[...] = 0
        volume[:, inner[1], inner[2]] = given[_cuda.like(nearest, y)]

    def work(sinograms: _native.Buffer, volume: _native.Buffer) -> bool:
        return A._inner.solve_on_gpu(asked, found, sinograms, volume, Watcher(progress))

    device = open_device(A._recipe[0][-1])
    volume = _cuda.run(device, data, model, work, (True, False), None if x0 is None else start)
    if volume is None:
        return None
    first, end = (_cuda.like(ends[..., None], y) for ends in np.moveaxis(np.array(kept), -1, 0))
    columns = _cuda.like(np.arange(A.domain[2]), y)
    return (volume[inner] * ((first <= columns) & (columns < end))).reshape(shape)


def _solve(
    A: Projector,
    y: ArrayLike,
    x0: ArrayLike | None,
    callback: Callback | None,
    progress: Progress,
    **asked: Any,
) -> Floats:
    if not isinstance(A, Projector):
        raise TypeError(f"A must be a backray.Projector, not {type(A).__name__}")
    if operator.index(asked["iterations"]) < 1:
        raise ValueError(f"iterations must be at least 1, not {asked['iterations']}")
    usual = {"nonnegative": False, "tv_weight": 1.0, "counts": False, "callback": None}
    asked = usual | asked | {"warm_start": x0 is not None}
    if _cuda.library(y) and callback is None:
        with _cuda.card_of(y):
            if (found := _on_card(A, y, x0, progress, asked)) is not None:
                return cast(Floats, found)
    data, shape = A.T._take("y", _cuda.to_host(y))
    volume = np.empty(shape, np.float32)
    if x0 is not None:
        volume[...] = A._take("x0", _cuda.to_host(x0))[0].reshape(shape)

    def stops(iteration: int, residual: float, flat: Floats) -> bool:
        answer = callback(iteration, flat.reshape(shape), residual) if callback else None
        return isinstance(answer, bool | np.bool_) and bool(answer)

    asked["callback"] = None if callback is None else stops
    A._inner.solve(asked, data, volume, Watcher(progress))
    return cast(Floats, _cuda.like(volume, y))


def sirt(
    A: Projector,
    y: ArrayLike,
    iterations: int = 200,
    *,
    nonnegative: bool = False,
    x0: ArrayLike | None = None,
    callback: Callback | None = None,
    extend: bool = True,
    progress: Progress = True,
) -> Floats:
    """The simultaneous iterative reconstruction technique. The data stays on the GPU meanwhile.

    Args:
        A: The scan's geometry, and the device.
        y: Attenuation, (angles, rows, columns), or one (angles, columns) sinogram.
        iterations: More give a sharper volume, and more of the noise.
        nonnegative: Whether to keep every voxel at zero or above.
        x0: The volume to start from, if not zeros.
        callback: Gets (iteration, volume, residual) after each iteration, on another thread, and
            ends them by returning True. The residual is a share of the norm of `y`. The volume is
            copied from the GPU each time.
        extend: Whether a sample that goes on beyond the view is modelled in a larger volume, of
            which A's is then cut out. Without that it leaves a bright rim.

    Returns:
        Attenuation per voxel, in the shape `A.domain`, or as (n, n) for one sinogram.

    Raises:
        ValueError: If `y` is not finite, or the iterations diverge.
    """
    asked = {"iterations": iterations, "nonnegative": bool(nonnegative), "extend": bool(extend)}
    return _solve(A, y, x0, callback, progress, method="sirt", **asked)


def cgls(
    A: Projector,
    y: ArrayLike,
    iterations: int = 20,
    *,
    x0: ArrayLike | None = None,
    callback: Callback | None = None,
    extend: bool = True,
    progress: Progress = True,
) -> Floats:
    """Least squares by conjugate gradients. The arguments are those of `sirt`."""
    asked = {"iterations": iterations, "extend": bool(extend)}
    return _solve(A, y, x0, callback, progress, method="cgls", **asked)


def tv(
    A: Projector,
    y: ArrayLike,
    iterations: int = 300,
    *,
    tv_weight: float = 1.0,
    counts: bool = False,
    nonnegative: bool = False,
    x0: ArrayLike | None = None,
    callback: Callback | None = None,
    extend: bool = True,
    progress: Progress = True,
) -> Floats:
    """Least squares with a penalty on the total variation in 3-D.

    It stops when it has converged, so `iterations` is a bound. `tv_weight` multiplies the penalty,
    which is the one that best predicts some views from the others. More gives a flatter volume.
    With `counts`, `y` is taken for -ln(counts / flat), so dark rays are trusted less. The other
    arguments are those of `sirt`.
    """
    asked = {"iterations": iterations, "nonnegative": bool(nonnegative), "extend": bool(extend)}
    weights = {"tv_weight": float(tv_weight), "counts": bool(counts)}
    return _solve(A, y, x0, callback, progress, method="tv", **asked, **weights)
