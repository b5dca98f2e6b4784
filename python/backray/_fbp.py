"""Reconstruction of arrays."""

import math
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _cuda, _layout, _native
from ._arrays import Floats
from ._corrections import coefficients
from ._running import DeviceChoice, Progress, Watcher, open_device
from ._settings import encode

Filter = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen", "none"] | None
Pad = Literal["edge", "zero"]
Method = Literal["direct", "fourier", "hierarchical"]
Interpolation = Literal["linear", "nearest", "oversample4"]
Beam = Literal["cone", "parallel"]
Region = tuple[tuple[int, int], tuple[int, int]]


BEAM = ("source_to_axis", "pixel_size", "center_row", "tilt", "lamino")


class Reconstructor:
    """Filtered backprojection that keeps its plans and buffers from call to call.

    Args:
        columns: The detector's width. With `vectors`, its (rows, columns).
        theta: The angles in radians, in any order.
        center: The rotation axis's column, from 0 at the first pixel's centre. By default the
            middle, (columns - 1) / 2.
        filter: From sharpest to smoothest: ramp, shepp-logan, cosine, hamming, hann, parzen.
        pad: What rows are padded with for the filter.
        method: "fourier" gives the same slice to about 1%, and is faster on wide scans.
            "hierarchical" does so in a cone beam, or about a tilted axis.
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
        vectors: In place of `theta`, `center` and the beam's numbers: (views, 12), as ASTRA's
            `cone_vec` has them. The views must go round roughly in a circle.
        beam: "parallel", if the vectors begin with a direction as `parallel3d_vec`'s do.
        voxel_size: A voxel's side: in the unit of `vectors`, where it is 1 by default; in metres
            if `pixel_size` is given; and otherwise in pixels.
        volume_shape: The volume's (z, y, x). By default it covers what was measured.
        rotate: One angle or three, in radians, that turn the sample within the volume:
            anticlockwise about z, then about x, then about y.
    """

    def __init__(
        self,
        columns: int | tuple[int, int],
        theta: ArrayLike | None = None,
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
        vectors: ArrayLike | None = None,
        beam: Beam | None = None,
        voxel_size: float | None = None,
        volume_shape: tuple[int, int, int] | None = None,
        rotate: ArrayLike | None = None,
    ) -> None:
        if vectors is not None and np.shape(columns) != (2,):
            raise ValueError("with vectors, give the detector's (rows, columns)")
        shape: Any = columns if np.ndim(columns) else (1, columns)
        self._layout = _layout.layout(shape, theta, vectors, size)
        _layout.check_beam(vectors, beam, pixel_size)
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
                "beam": beam,
            }
            | _layout.numbers(source_to_axis=source_to_axis, pixel_size=pixel_size)
            | _layout.numbers(center_row=center_row, tilt=tilt, lamino=lamino)
            | _layout.grid(vectors, voxel_size, volume_shape, rotate)
        )
        self._device = open_device(device)
        self._inner = _native.Reconstructor(self._device, self._layout, options, Watcher())

    @property
    def slice_shape(self) -> tuple[int, int]:
        """A slice's height and width."""
        return self._inner.slice_shape

    def __call__(
        self, projections: ArrayLike, *, out: Floats | None = None, progress: Progress = True
    ) -> Floats:
        """Reconstructs attenuation into (z, y, x), or one sinogram into (y, x).

        A CUDA tensor or a CuPy array gives one of its own kind, and stays on its card.
        """
        data, (angles, rows, columns) = _arrays.stack_anywhere("projections", projections)
        _layout.views(self._layout["theta"], self._layout["vectors"], angles)
        if columns != (wanted := self._layout["columns"]):
            raise ValueError(f"the projections have {columns} columns, not {wanted}")
        slices = self._inner.slices(rows)
        shape = self.slice_shape if (data.ndim, slices) == (2, 1) else (slices, *self.slice_shape)
        if _cuda.library(data):
            run, watcher = self._inner.run_on_gpu, Watcher(progress)
            found = _cuda.run(self._device, data, shape, lambda a, b: run(rows, a, b, watcher))
            if found is None:
                found = _cuda.like(self(_cuda.to_host(data), progress=progress), data)
            return cast(Floats, _cuda.into(out, found))
        out = _arrays.output(out, shape, np.float32, data)
        self._inner.run(data, None, out, Watcher(progress))
        return out


def fbp(
    projections: ArrayLike,
    theta: ArrayLike | None = None,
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
        projections: (angles, rows, columns), or one (angles, columns) sinogram. A CUDA tensor or a
            CuPy array gives one of its own kind, and stays on its card.
        theta: The angles in radians, unless `vectors` are given.
        center: The rotation axis's column: None for the middle, "auto" to search for it.
        out: A C-contiguous float32 array to fill.
        options: As for `Reconstructor`, which also describes the other arguments. With "auto",
            `center_range` too.

    Returns:
        Attenuation per voxel, as (z, y, x), or as (y, x) for one sinogram. By default a voxel is a
        pixel, and there is a slice for each row.
    """
    data, (count, rows, columns) = _arrays.stack_anywhere("projections", projections)
    _layout.views(theta, options.get("vectors"), count)
    axis = search(data, theta, options) if center == "auto" else center
    options.pop("center_range", None)
    options |= {"filter": filter, "pad": pad, "method": method, "device": device}
    return Reconstructor((rows, columns), theta, axis, **options)(data, out=out, progress=progress)


def sampled_rows(rows: int) -> list[int]:
    """The rows that the search looks at."""
    count = min(rows, 9)
    return [(2 * k + 1) * rows // (2 * count) for k in range(count)]


def search(array: Any, theta: ArrayLike | None, options: dict[str, Any]) -> float:
    """Finds the axis in the beam that `options` describe. Of a lazy array, it reads few rows."""
    if theta is None:
        raise ValueError("the vectors place the axis, so there is no centre to find")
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
    data, (count, _, columns) = _arrays.stack("projections", np.asanyarray(_cuda.to_host(array)))
    settings = encode({**_layout.numbers(**beam), "center_range": options.get("center_range")})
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
