"""The FFT and the transpose. Where the device is the CPU, NumPy does the work."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays
from ._running import DeviceChoice, Watcher, open_device

_PART_BYTES = 64 << 20


def _parts(
    data: NDArray[Any], out: NDArray[Any], rows: int, columns: int
) -> Iterator[tuple[NDArray[np.uint8], tuple[int, int, int], NDArray[np.uint8]]]:
    """A batch in parts that fit any GPU, and between which Ctrl-C is heard."""
    size = rows * columns * data.itemsize
    source, target = (np.asarray(a).reshape(-1).view(np.uint8) for a in (data, out))
    step = max(1, _PART_BYTES // size) * size
    for start in range(0, len(source), step):
        part = source[start : start + step]
        yield part, (len(part) // size, rows, columns), target[start : start + step]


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
        rows = math.prod(data.shape[-dims:-1])
        for source, shape, target in _parts(data, out, rows, data.shape[-1]):
            opened.fft(source, shape, bool(inverse), target, Watcher())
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
        for source, shape, target in _parts(data, out, rows, columns):
            opened.transpose(source, shape, data.itemsize, target, Watcher())
    return out
