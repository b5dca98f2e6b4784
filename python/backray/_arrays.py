"""Brings arrays into the form that the native module takes, copying only if it must."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _cuda

Floats = NDArray[np.float32]


def _has_mask(values: object) -> bool:
    if isinstance(values, list | tuple):
        return any(_has_mask(part) for part in values if not isinstance(part, float | int))
    return np.ma.isMaskedArray(values) and bool(np.ma.is_masked(values))


def real(name: str, values: ArrayLike) -> NDArray[Any]:
    """Masked values become NaN, and so bad pixels."""
    if isinstance(values, list | tuple) and _has_mask(values):
        return np.stack([real(name, part) for part in values])
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        return np.ma.filled(np.ma.asarray(values, np.float64), np.nan)
    if _cuda.library(values):
        _cuda.check_real(name, values)
    array = np.asarray(_cuda.to_host(values))
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def plain(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    return np.require(array, dtype, ["C", "A"])


def stack(name: str, values: ArrayLike) -> tuple[Floats, tuple[int, int, int]]:
    """Projections or one sinogram, and their (angles, rows, columns)."""
    array, shape = stack_anywhere(name, values)
    return _cuda.to_host(array).astype(np.float32, "C", copy=False), shape


def anywhere(name: str, values: Any) -> Any:
    """Plain float32, or real values on a card, which stay there."""
    if _cuda.library(values) is None:
        return plain(real(name, values), np.float32)
    _cuda.check_real(name, values)
    return values


def stack_anywhere(name: str, values: Any) -> tuple[Any, tuple[int, int, int]]:
    """As `stack`, but values on a card stay there."""
    array = anywhere(name, values)
    if array.ndim not in (2, 3) or 0 in array.shape:
        shapes = "(angles, rows, columns) or (angles, columns)"
        raise ValueError(f"{name} must be {shapes}, not {tuple(array.shape)}")
    rows = array.shape[1] if array.ndim == 3 else 1
    return array, (array.shape[0], rows, array.shape[-1])


def angles(theta: ArrayLike, count: int | None = None) -> list[float]:
    array = real("theta", theta)
    if array.ndim != 1:
        raise ValueError(f"theta must be one list of angles, not of shape {array.shape}")
    if count is not None and len(array) != count:
        raise ValueError(f"there are {len(array)} angles for {count} projections")
    return list(array.astype(np.float64).tolist())


def output(
    out: NDArray[Any] | None, shape: tuple[int, ...], dtype: DTypeLike, *inputs: NDArray[Any]
) -> NDArray[Any]:
    """The caller's array, checked, or a new one."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out must be a {np.dtype(dtype)} array of shape {shape}")
    if not (out.flags.c_contiguous and out.flags.writeable and out.flags.aligned):
        raise ValueError("out must be writeable, aligned and C-contiguous")
    if any(np.may_share_memory(out, array) for array in inputs):
        raise ValueError("out must not overlap the input")
    return out
