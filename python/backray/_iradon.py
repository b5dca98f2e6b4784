"""scikit-image's `iradon`, with the backprojection on the GPU."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _layout, _native
from ._running import DeviceChoice, Watcher, open_device
from ._settings import encode


def _gain(name: str | None, length: int) -> NDArray[Any]:
    """scikit-image's filters, which differ from ours: its Hann and Hamming are a sample short."""
    if name is None:
        return np.ones(length)
    frequency = np.fft.fftfreq(length)
    distance = np.rint(np.abs(frequency) * length)
    kernel = np.where(distance % 2 == 1, -2 / (np.pi * np.maximum(distance, 1)) ** 2, 0.0)
    kernel[0] = 0.5
    wave = np.cos(2 * np.pi * (frequency + 0.5) * length / (length - 1))
    windows = {
        "ramp": np.ones(length),
        "shepp-logan": np.sinc(frequency),
        "cosine": np.cos(np.pi * frequency),
        "hamming": 0.54 - 0.46 * wave,
        "hann": 0.5 - 0.5 * wave,
    }
    if name not in windows:
        raise ValueError(f"unknown filter {name!r}; there are {', '.join(windows)} and None")
    return np.asarray(np.fft.fft(kernel).real * windows[name])


def _cut_edges(
    image: NDArray[Any], rows: NDArray[Any], radians: NDArray[Any], nearest: bool
) -> None:
    """scikit-image stops at the outermost pixel centres; this takes back what we add beyond."""
    size, width = len(image), rows.shape[1]
    line = np.repeat(np.arange(size) - size // 2, 4)
    for row, cos, sin in zip(rows, np.cos(radians), np.sin(radians), strict=True):
        for value, edge, outward in ((row[0], -(width // 2), -1), (row[-1], (width - 1) // 2, 1)):
            # Along the edge's line, take the four pixels that could be within one column of it.
            solve_x = abs(cos) > abs(sin)
            exact = (edge + line * sin) / cos if solve_x else (line * cos - edge) / sin
            near = np.floor(exact).astype(int) + np.tile([-1, 0, 1, 2], size)
            x, y = (near, line) if solve_x else (line, near)
            beyond = outward * (x * cos - y * sin - edge)
            weight = (beyond < 0.5) * 1.0 if nearest else 1 - beyond
            hit = (beyond > 0) & (beyond < 1) & (near >= -(size // 2)) & (near < size - size // 2)
            image[y[hit] + size // 2, x[hit] + size // 2] -= value * weight[hit]


def iradon(
    radon_image: ArrayLike,
    theta: ArrayLike | None = None,
    output_size: int | None = None,
    filter_name: str | None = "ramp",
    interpolation: str = "linear",
    circle: bool = True,
    preserve_range: bool = True,
    *,
    device: DeviceChoice = "auto",
) -> NDArray[Any]:
    """A replacement for `skimage.transform.iradon`, with its arguments and its results.

    As there, `radon_image` is (columns, angles), `theta` is in degrees, the axis is at column
    `n // 2`, and every angle weighs the same. Cubic interpolation is refused, and so are values
    that are not finite.
    """
    image = _arrays.real("radon_image", radon_image)
    if image.ndim != 2 or image.size == 0:
        raise ValueError(f"radon_image must be 2-D and not empty, but is {image.shape}")
    if interpolation not in ("linear", "nearest"):
        raise ValueError(f"interpolation {interpolation!r} is not supported; use linear or nearest")
    if not np.isfinite(image).all():
        raise ValueError("radon_image holds values that are not finite")
    columns, count = image.shape
    degrees = _arrays.angles(np.arange(count) * (180 / count) if theta is None else theta, count)
    dtype = np.float32 if image.dtype.kind == "f" and image.itemsize <= 4 else np.float64
    if not preserve_range and image.dtype.kind in "iu":
        limits = np.iinfo(image.dtype)
        image = np.maximum(image / limits.max, -1.0)

    width = math.ceil(math.sqrt(2) * columns) if circle else columns
    length = max(64, 1 << (2 * width - 1).bit_length())
    padded, first = np.zeros((count, length)), width // 2 - columns // 2
    padded[:, first : first + columns] = image.T
    rows = np.fft.ifft(np.fft.fft(padded) * _gain(filter_name, length)).real[:, :width]
    rows *= np.pi / (2 * count)

    size = output_size
    if size is None:
        size = columns if circle else int(math.sqrt(columns**2 / 2))
    radius = size // 2
    region = {"center": width // 2, "roi": [[0, size]] * 2, "mask": False}
    text = encode({"filter": None, "interpolation": interpolation, **region})
    quiet, result = Watcher(notices=False), np.empty((size, size), np.float32)
    # backray weighs each angle by its gaps, and fills what is too large for float32.
    scale = float(np.abs(rows).max()) or 1.0
    unweighted = rows / scale / np.array(_native.weights(degrees))[:, None]
    layout = _layout.layout((1, width), degrees, size=2 * radius + 1, degrees=True)
    reconstructor = _native.Reconstructor(open_device(device), layout, text, quiet)
    reconstructor.run(_arrays.plain(unweighted, np.float32), None, result, quiet)

    slice_ = result.astype(np.float64) * scale
    if radius * (1 if circle else math.sqrt(2)) >= (width - 1) // 2:
        _cut_edges(slice_, rows, np.deg2rad(degrees), interpolation == "nearest")
    if circle:
        offsets = (np.arange(size) - radius) ** 2
        slice_[offsets[:, None] + offsets > radius**2] = 0
    return slice_.astype(dtype, copy=False)
