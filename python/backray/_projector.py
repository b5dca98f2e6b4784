"""Forward projection with its exact transpose."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _cuda, _layout, _native
from ._arrays import Floats
from ._fbp import Beam
from ._linear import Linear
from ._running import DeviceChoice, Notice, Watcher, open_device
from ._settings import encode

# A batch of planar volumes is projected as at most so many rows at a time.
_BATCH_ROWS = 1024


class Operator(Linear):
    """A projector in one direction."""

    def __init__(
        self,
        inner: _native.Projector,
        recipe: tuple[tuple[Any, ...], dict[str, Any]],
        volume: tuple[int, int, int],
        projections: tuple[int, int, int],
        transposed: bool,
    ) -> None:
        super().__init__(*((projections, volume) if transposed else (volume, projections)))
        self._inner, self._shapes, self._transposed = inner, (volume, projections), transposed
        self._recipe = recipe
        # Projectors for the latest batches, by their length. The transpose shares them.
        self._taller: dict[int, Operator] = {}

    def _transpose(self) -> "Operator":
        other = Operator(self._inner, self._recipe, *self._shapes, not self._transposed)
        other._taller = self._taller
        return other

    @property
    def T(self) -> "Operator":
        """The exact transpose."""
        return self._transpose()

    def _take(self, name: str, values: ArrayLike) -> tuple[Any, tuple[int, ...]]:
        """What it is applied to, and the result's shape. A single row's axis may be left out."""
        array = _arrays.anywhere(name, values)
        (slices, *image), (angles, rows, columns) = self._shapes
        flat = [tuple(image), (angles, columns)][:: -1 if self._transposed else 1]
        if array.shape == self.domain:
            return array, self.range
        if slices == rows == 1 and array.shape == flat[0]:
            return array, flat[1]
        raise ValueError(f"{name} must have the shape {self.domain}, not {tuple(array.shape)}")

    def __call__(self, values: Any, *, out: Any = None) -> Any:
        """Applies it, also to a batch whose axes come first. `out` is a float32 array to fill.

        A CUDA tensor or a CuPy array gives one of its own kind, and stays on its card.
        """
        name = "the projections" if self._transposed else "the volume"
        data = _arrays.anywhere(name, values)
        if data.shape[-3:] == self.domain:
            shape = (*data.shape[:-3], *self.range)
        else:
            shape = self._take(name, data)[1]
        items = data.reshape(math.prod(data.shape[:-3]), *self.domain)
        if _cuda.library(data):
            found = self._on_card(items) if len(items) else None
            if found is None:
                found = _cuda.like(self(_cuda.to_host(items)), data)
            return _cuda.into(out, found.reshape(shape))
        out = _arrays.output(out, shape, np.float32, data)
        self._on_host(items, out.reshape(len(items), *self.range))
        return out

    def _together(self, count: int) -> tuple["Operator", int]:
        """One whose rows are those of several items, and how many. They divide `count`."""
        ((rows, columns), *rest), keywords = self._recipe
        most = _BATCH_ROWS // rows if self._inner.is_planar and keywords["vectors"] is None else 1
        several = max((k for k in range(1, min(count, most) + 1) if count % k == 0), default=1)
        if several == 1:
            return self, 1
        if (taller := self._taller.pop(several, None)) is None:
            volume = (several * rows, *self._shapes[0][1:])
            own: dict[str, Any] = {
                "center_row": None,
                "volume_shape": None if keywords["volume_shape"] is None else volume,
            }
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", Notice)
                taller = Projector((several * rows, columns), *rest, **keywords | own)
        # An epoch's last batch is often shorter, so two are kept.
        for older in list(self._taller)[:-1]:
            self._taller.pop(older, None)
        self._taller[several] = taller
        return taller, several

    def _on_host(self, items: Floats, out: Floats) -> None:
        taller, several = self._together(len(items))
        apply = functools.partial(taller._inner.apply, self._transposed)
        angles, _, columns = self._shapes[1]
        for first in range(0, len(items), several):
            data, result = items[first : first + several], out[first : first + several]
            if self._transposed:
                apply(np.ascontiguousarray(data.swapaxes(0, 1)), result, Watcher())
            elif several == 1:
                apply(data, result, Watcher())
            else:
                side_by_side = np.empty((angles, several, self.range[1], columns), np.float32)
                apply(data, side_by_side, Watcher())
                result[...] = side_by_side.swapaxes(0, 1)

    def _on_card(self, items: Any) -> Any:
        taller, several = self._together(len(items))

        def work(data: _native.Buffer, out: _native.Buffer) -> bool:
            turns = len(items) // several
            taller._inner.apply_on_gpu(self._transposed, data, out, turns, Watcher())
            return True

        device, swapped = open_device(self._recipe[0][-1]), (self._transposed, not self._transposed)
        return _cuda.run(device, items, (len(items), *self.range), work, swapped)

    def __reduce__(self) -> tuple[Callable[..., "Operator"], tuple[Any, ...]]:
        """A copy, or another process, opens the device anew."""
        return _again, (*self._recipe, self._transposed)


class Projector(Operator):
    """Projects a volume, by default (rows, n, n), into line integrals, (angles, rows, columns).

    `A(x)` projects, with lengths in voxels, and `A.T(y)` is its exact transpose. With one row, they
    also take (n, n) and (angles, columns). SciPy takes it as a `LinearOperator` on flat vectors.

    Args:
        shape: The detector's (rows, columns).
        theta: The angles in radians, in any order.
        center: The rotation axis's column. By default the middle, (columns - 1) / 2.
        method: "direct" follows the rays. "fourier" is for a plain parallel beam, and is faster
            on wide scans with many angles.
        device: "auto", "gpu", "cpu", or an adapter's number or name.
        size: A slice's side n, if not the detector's width.
        mask: Whether what is outside the inscribed circle counts as zero.
        source_to_axis, pixel_size, center_row, tilt, lamino: The beam, as for `Reconstructor`.
        vectors, beam: Any views at all, as for `Reconstructor`.
        voxel_size, volume_shape, rotate: The volume, as for `Reconstructor`.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        theta: ArrayLike | None = None,
        center: float | None = None,
        method: Literal["direct", "fourier"] = "direct",
        device: DeviceChoice = "auto",
        *,
        size: int | None = None,
        mask: bool = False,
        source_to_axis: float | None = None,
        pixel_size: float | None = None,
        center_row: float | None = None,
        tilt: float = 0.0,
        lamino: float = 0.0,
        vectors: ArrayLike | None = None,
        beam: Beam | None = None,
        voxel_size: float | None = None,
        volume_shape: tuple[int, int, int] | None = None,
        rotate: ArrayLike | None = None,
    ) -> None:
        if np.shape(shape) != (2,):
            raise ValueError(f"shape must be the detector's (rows, columns), not {shape}")
        if method not in ("direct", "fourier"):
            raise ValueError(f"method must be 'direct' or 'fourier', not {method!r}")
        layout = _layout.layout(shape, theta, vectors, size)
        _layout.check_beam(vectors, beam, pixel_size)
        own: dict[str, Any] = {"source_to_axis": source_to_axis, "pixel_size": pixel_size}
        own |= {"center_row": center_row, "tilt": tilt, "lamino": lamino}
        options = encode(
            {"mask": bool(mask), "beam": beam, "method": "sirt", "projector": method}
            | _layout.numbers(center=center, **own)
            | _layout.grid(vectors, voxel_size, volume_shape, rotate)
        )
        inner = _native.Projector(open_device(device), layout, options, Watcher())
        own |= {"size": size, "mask": mask, "vectors": layout["vectors"], "beam": beam}
        own |= {"voxel_size": voxel_size, "volume_shape": volume_shape, "rotate": rotate}
        recipe = (shape, layout["theta"], center, method, device), own
        projections = len(layout["theta"] or layout["vectors"]), layout["rows"], layout["columns"]
        super().__init__(inner, recipe, inner.volume_shape, projections, False)


def _again(
    arguments: tuple[Any, ...], keywords: dict[str, Any], transposed: bool = False
) -> Operator:
    projector = Projector(*arguments, **keywords)
    return projector.T if transposed else projector
