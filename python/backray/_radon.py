"""scikit-image's `radon`, on the GPU."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _native
from ._running import DeviceChoice, Watcher, open_device


def _square(image: NDArray[Any], circle: bool) -> NDArray[Any]:
    """The middle of the image, or all of it within enough zeros to turn it."""
    if not circle:
        side = math.ceil(math.sqrt(2) * max(image.shape))
        before = [side // 2 - n // 2 for n in image.shape]
        return np.pad(image, [(b, side - n - b) for b, n in zip(before, image.shape, strict=True)])
    side = min(image.shape)
    y, x = ((np.arange(n) - n // 2) ** 2 for n in image.shape)
    if image[y[:, None] + x > (side // 2) ** 2].any():
        Watcher().notice(True, "the image is not zero outside the reconstruction circle")
    top, left = ((n - side + 1) // 2 for n in image.shape)
    return image[top : top + side, left : left + side]


def radon(
    image: ArrayLike,
    theta: ArrayLike | None = None,
    circle: bool = True,
    *,
    preserve_range: bool = False,
    device: DeviceChoice = "auto",
) -> NDArray[Any]:
    """A replacement for `skimage.transform.radon`, with its arguments and its results.

    As there, `theta` is in degrees, the axis is at pixel `n // 2`, and the result is (columns,
    angles). Values that are not finite are refused.
    """
    pixels = _arrays.real("image", image)
    if pixels.ndim != 2 or pixels.size == 0:
        raise ValueError(f"image must be 2-D and not empty, but is {pixels.shape}")
    radians = np.deg2rad(_arrays.angles(np.arange(180) if theta is None else theta))
    if not (np.isfinite(pixels).all() and np.isfinite(radians).all()):
        raise ValueError("image or theta holds values that are not finite")
    dtype = np.float32 if pixels.dtype.kind == "f" and pixels.itemsize <= 4 else np.float64
    if not preserve_range and pixels.dtype.kind in "iu":
        pixels = np.maximum(pixels / np.iinfo(pixels.dtype).max, -1.0)

    square = _square(pixels.astype(np.float64), circle)
    # The kernel works in float32, whose range is smaller.
    scale = float(np.abs(square).max()) or 1.0
    sums = np.empty((len(radians), len(square)), np.float32)
    if sums.size:
        data = _arrays.plain(square / scale, np.float32)
        _native.radon(open_device(device), data, radians.tolist(), sums, Watcher())
    return np.ascontiguousarray(sums.T.astype(np.float64) * scale, dtype)
