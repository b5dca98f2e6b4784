"""The FFT and the transpose. Where the device is the CPU, NumPy does the work."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays
from ._running import DeviceChoice, Watcher, open_device


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(array).reshape(-1).view(np.uint8)


def _numbers(values: ArrayLike, axes: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"the array must hold numbers, not {array.dtype}")
    if array.ndim < axes or array.size == 0:
        raise ValueError(f"the array needs {axes} axes and some values, but is {array.shape}")
    return array


def fft(
    array: ArrayLike,
    *,
    inverse: bool = False,
    dims: Literal[1, 2] = 1,
    device: DeviceChoice = "auto",
    out: NDArray[np.complex64] | None = None,
) -> NDArray[np.complex64]:
    """The complex64 FFT over the last `dims` axes, of any length, scaled as NumPy's is."""
    if dims not in (1, 2):
        raise ValueError(f"dims must be 1 or 2, not {dims}")
    data, opened = _arrays.plain(_numbers(array, dims), np.complex64), open_device(device)
    out = _arrays.output(out, data.shape, np.complex64, data)
    if opened.is_cpu:
        out[...] = (np.fft.ifftn if inverse else np.fft.fftn)(data, axes=range(-dims, 0))
    else:
        shape = (math.prod(data.shape[:-dims]), math.prod(data.shape[-dims:-1]), data.shape[-1])
        opened.fft(_bytes(data), shape, bool(inverse), _bytes(out), Watcher())
    return out


def transpose(
    array: ArrayLike, *, device: DeviceChoice = "auto", out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Swaps the last two axes, bit for bit, for elements of 2, 4, 8 or 16 bytes."""
    data = _numbers(array, 2)
    data, opened = _arrays.plain(data, data.dtype), open_device(device)
    if data.itemsize not in (2, 4, 8, 16):
        raise ValueError(f"elements must have 2, 4, 8 or 16 bytes, and {data.dtype} has not")
    *batch, rows, columns = data.shape
    out = _arrays.output(out, (*batch, columns, rows), data.dtype, data)
    if opened.is_cpu:
        out[...] = data.swapaxes(-1, -2)
    else:
        shape = (math.prod(batch), rows, columns)
        opened.transpose(_bytes(data), shape, data.itemsize, _bytes(out), Watcher())
    return out
