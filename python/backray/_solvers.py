"""Iterative reconstruction of arrays."""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _cuda
from ._arrays import Floats
from ._projector import Projector
from ._running import Progress, Watcher

Callback = Callable[[int, Floats, float], object]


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
    data, shape = A.T._take("y", _cuda.to_host(y))
    volume = np.empty(shape, np.float32)
    if x0 is not None:
        volume[...] = A._take("x0", _cuda.to_host(x0))[0].reshape(shape)

    def stops(iteration: int, residual: float, flat: Floats) -> bool:
        answer = callback(iteration, flat.reshape(shape), residual) if callback else None
        return isinstance(answer, bool | np.bool_) and bool(answer)

    asked = {"nonnegative": False, "tv_weight": 1.0, "warm_start": x0 is not None} | asked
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
    nonnegative: bool = False,
    x0: ArrayLike | None = None,
    callback: Callback | None = None,
    extend: bool = True,
    progress: Progress = True,
) -> Floats:
    """Least squares with a penalty on the total variation in 3-D, by FISTA.

    `tv_weight` multiplies a penalty that is chosen from the size and the noise of `y`. More gives
    a flatter volume. The other arguments are those of `sirt`.
    """
    asked = {"iterations": iterations, "nonnegative": bool(nonnegative), "extend": bool(extend)}
    return _solve(A, y, x0, callback, progress, method="tv", tv_weight=float(tv_weight), **asked)
