"""Reconstruction of arrays."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native
from ._arrays import Floats
from ._corrections import coefficients
from ._running import DeviceChoice, Progress, Watcher, open_device
from ._settings import encode

Filter = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen", "none"] | None
Pad = Literal["edge", "zero"]
Method = Literal["direct", "fourier"]
Interpolation = Literal["linear", "nearest", "oversample4"]
Region = tuple[tuple[int, int], tuple[int, int]]


BEAM = ("source_to_axis", "pixel_size", "center_row", "tilt", "lamino")


def _beam(**given: float | None) -> dict[str, float]:
    """A beam's arguments as settings, which count angles in degrees."""
    known = {name: float(value) for name, value in given.items() if value is not None}
    return known | {name: math.degrees(known[name]) for name in known.keys() & {"tilt", "lamino"}}


class Reconstructor:
    """Filtered backprojection that keeps its plans and buffers from call to call.

    Args:
        columns: The detector's width.
        theta: The angles in radians, in any order.
        center: The rotation axis's column, from 0 at the first pixel's centre. By default the
            middle, (columns - 1) / 2.
        filter: From sharpest to smoothest: ramp, shepp-logan, cosine, hamming, hann, parzen.
        pad: What rows are padded with for the filter.
        method: "fourier" gives the same slice to about 1%, and is faster on wide scans.
        interpolation: How the direct method reads between columns.
        mask: Whether to zero what is outside the inscribed circle.
        size: A slice's side, if not the detector's width. The axis stays in its middle.
        roi: ((x0, x1), (y0, y1)), to compute only that part of each slice.
        rings: True or a strength, to remove rings.
        ring_size: The widest ring to remove, in columns.
        zingers: Whether to remove bright spots and short tracks.
        zinger_size, zinger_threshold: As for `remove_zingers`.
        beam_hardening: (C2, C3, ...), to turn an attenuation p into p + C2 p² + C3 p³ + ...
        half_acquisition: Whether to join the halves of a 360° scan with its axis near an edge.
        device: "auto", "gpu", "cpu", "all", or an adapter's number or name.
        source_to_axis: For a cone beam, from its source to the rotation axis, in metres.
        pixel_size: A detector pixel as seen at the axis, in metres. A cone beam needs it.
        center_row: The detector row that is level with the source. By default the middle one.
        tilt: How far the axis is turned on the detector, in radians: to higher columns in later
            rows, if positive.
        lamino: How far the axis leans along the beam, for laminography, in radians.
    """

    def __init__(
        self,
        columns: int,
        theta: ArrayLike,
        center: float | None = None,
        *,
        filter: Filter = "ramp",
        pad: Pad = "edge",
        method: Method = "direct",
        interpolation: Interpolation = "linear",
        mask: bool = True,
        size: int | None = None,
        roi: Region | None = None,
        rings: bool | float = False,
        zingers: bool = False,
        half_acquisition: bool = False,
        device: DeviceChoice = "auto",
        source_to_axis: float | None = None,
        pixel_size: float | None = None,
        center_row: float | None = None,
        tilt: float = 0.0,
        lamino: float = 0.0,
        ring_size: int | None = None,
        zinger_size: int | None = None,
        zinger_threshold: float | None = None,
        beam_hardening: ArrayLike | None = None,
    ) -> None:
        radians = _arrays.angles(theta)
        if min(columns, 1 if size is None else size) < 1:
            raise ValueError("columns and size must be positive")
        options = encode(
            {
                "center": None if center is None else float(center),
                "filter": filter or None,
                "pad": pad,
                "method": method,
                "interpolation": interpolation,
                "mask": bool(mask),
                "roi": None if roi is None else [list(ends) for ends in roi],
                "rings": float(rings) if rings else None,
                "ring_size": ring_size,
                "zingers": bool(zingers),
                "zinger_size": zinger_size,
                "zinger_threshold": zinger_threshold,
                "beam_hardening": coefficients(beam_hardening),
                "half_acquisition": bool(half_acquisition),
            }
            | _beam(source_to_axis=source_to_axis, pixel_size=pixel_size, center_row=center_row)
            | _beam(tilt=tilt, lamino=lamino)
        )
        self._angles, self._columns = len(radians), columns
        self._inner = _native.Reconstructor(
            open_device(device), radians, False, (columns, size), options, Watcher()
        )

    @property
    def slice_shape(self) -> tuple[int, int]:
        """A slice's height and width."""
        return self._inner.slice_shape

    def __call__(
        self, projections: ArrayLike, *, out: Floats | None = None, progress: Progress = True
    ) -> Floats:
        """Reconstructs attenuation into (rows, y, x), or one sinogram into (y, x)."""
        data, (angles, rows, columns) = _arrays.stack("projections", projections)
        if angles != self._angles:
            raise ValueError(f"there are {self._angles} angles for {angles} projections")
        if columns != self._columns:
            raise ValueError(f"the projections have {columns} columns, not {self._columns}")
        shape = (rows, *self.slice_shape) if data.ndim == 3 else self.slice_shape
        out = _arrays.output(out, shape, np.float32, data)
        self._inner.run(data, rows, (0, rows), out, Watcher(progress))
        return out


def fbp(
    projections: ArrayLike,
    theta: ArrayLike,
    center: float | Literal["auto"] | None = None,
    *,
    filter: Filter = "ramp",
    pad: Pad = "edge",
    method: Method = "direct",
    device: DeviceChoice = "auto",
    out: Floats | None = None,
    progress: Progress = True,
    **options: Any,
) -> Floats:
    """Reconstructs attenuation by filtered backprojection.

    Args:
        projections: (angles, rows, columns), or one (angles, columns) sinogram.
        theta: The angles in radians.
        center: The rotation axis's column: None for the middle, "auto" to search for it.
        out: A C-contiguous float32 array to fill.
        options: As for `Reconstructor`, which also describes the other arguments. With "auto",
            `center_range` too.

    Returns:
        Attenuation per pixel, as (rows, y, x), or as (y, x) for one sinogram.
    """
    data, (count, _, columns) = _arrays.stack("projections", projections)
    radians = _arrays.angles(theta, count)
    axis = search(data, radians, options) if center == "auto" else center
    options.pop("center_range", None)
    options |= {"filter": filter, "pad": pad, "method": method, "device": device}
    return Reconstructor(columns, radians, axis, **options)(data, out=out, progress=progress)


def sampled_rows(rows: int) -> list[int]:
    """The rows that the search looks at."""
    count = min(rows, 9)
    return [(2 * k + 1) * rows // (2 * count) for k in range(count)]


def search(array: Any, theta: ArrayLike, options: dict[str, Any]) -> float:
    """Finds the axis in the beam that `options` describe. Of a lazy array, it reads few rows."""
    beam = {name: options[name] for name in BEAM if options.get(name) is not None}
    if not all(map(math.isfinite, beam.values())):
        raise ValueError(f"{', '.join(beam)} must be finite")
    if array.ndim == 3 and not beam.get("lamino"):
        _, rows, columns = array.shape
        if beam.get("tilt") or beam.get("source_to_axis"):
            row = beam.get("center_row", (rows - 1) / 2)
            reach = rows / 8 + columns * abs(beam.get("tilt", 0)) + 4
            first = min(max(0, int(row - reach)), rows - 1)
            array = array[:, first : max(first, int(row + reach)) + 1]
            beam["center_row"] = row - first
        else:
            array = array[:, sampled_rows(rows)]
    data, (count, _, columns) = _arrays.stack("projections", np.asanyarray(array))
    settings = encode({**_beam(**beam), "center_range": options.get("center_range")})
    return _native.find_center(data, columns, _arrays.angles(theta, count), settings, Watcher())


def find_center(
    projections: ArrayLike,
    theta: ArrayLike,
    *,
    center_range: tuple[float, float] | None = None,
    **beam: float | None,
) -> float:
    """Finds the rotation axis's column in attenuation, with `theta` in radians.

    Args:
        center_range: The columns between which to search.
        beam: `source_to_axis`, `pixel_size`, `center_row`, `tilt` and `lamino`, as for
            `Reconstructor`.

    Raises:
        ValueError: If it is unsure. It never returns a guess.
    """
    if unknown := beam.keys() - BEAM:
        raise TypeError(f"{', '.join(sorted(unknown))}: not among the options")
    options = {**beam, "center_range": center_range}
    return search(_arrays.real("projections", projections), theta, options)
