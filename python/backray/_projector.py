"""Forward projection with its exact transpose."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _layout, _native
from ._arrays import Floats
from ._fbp import Beam
from ._running import DeviceChoice, Watcher, open_device
from ._settings import encode


class Operator:
    """A projector in one direction. `scipy.sparse.linalg` takes it as a `LinearOperator`.

    Attributes:
        domain: The shape of what it takes.
        range: The shape of what it gives.
        shape: Its shape as a matrix.
    """

    dtype = np.dtype(np.float32)

    def __init__(
        self,
        inner: _native.Projector,
        recipe: tuple[tuple[Any, ...], dict[str, Any]],
        volume: tuple[int, int, int],
        projections: tuple[int, int, int],
        transposed: bool,
    ) -> None:
        self._inner, self._shapes, self._transposed = inner, (volume, projections), transposed
        self._recipe = recipe
        self.domain, self.range = (projections, volume) if transposed else (volume, projections)
        self.shape = (math.prod(self.range), math.prod(self.domain))

    @property
    def T(self) -> "Operator":
        """The exact transpose."""
        return Operator(self._inner, self._recipe, *self._shapes, not self._transposed)

    def _take(self, name: str, values: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        """What it is applied to, and the result's shape. A single row's axis may be left out."""
        array = _arrays.real(name, values)
        (slices, *image), (angles, rows, columns) = self._shapes
        flat = [tuple(image), (angles, columns)][:: -1 if self._transposed else 1]
        if array.shape == self.domain:
            return _arrays.plain(array, np.float32), self.range
        if slices == rows == 1 and array.shape == flat[0]:
            return _arrays.plain(array, np.float32), flat[1]
        raise ValueError(f"{name} must have the shape {self.domain}, not {array.shape}")

    def __call__(self, values: ArrayLike, *, out: Floats | None = None) -> Floats:
        """Applies it. `out` is a C-contiguous float32 array to fill."""
        data, shape = self._take("the projections" if self._transposed else "the volume", values)
        out = _arrays.output(out, shape, np.float32, data)
        self._inner.apply(self._transposed, data, out, Watcher())
        return out

    def matvec(self, vector: ArrayLike) -> Floats:
        """Applies it to a flat vector."""
        if np.size(vector) != self.shape[1]:
            raise ValueError(f"the vector must have {self.shape[1]} values, not {np.size(vector)}")
        return self(np.reshape(vector, self.domain)).reshape(-1)

    def rmatvec(self, vector: ArrayLike) -> Floats:
        """Applies its transpose to a flat vector."""
        return self.T.matvec(vector)

    H = T

    def __matmul__(self, values: ArrayLike) -> Floats:
        return self.matvec(values) if np.ndim(values) == 1 else self(values)

    def __reduce__(self) -> tuple[Callable[..., "Operator"], tuple[Any, ...]]:
        """A copy, or another process, opens the device anew."""
        return _again, (*self._recipe, self._transposed)

    def __repr__(self) -> str:
        return f"<backray.{type(self).__name__} from {self.domain} to {self.range}>"


class Projector(Operator):
    """Projects a volume, by default (rows, n, n), into line integrals, (angles, rows, columns).

    `A(x)` projects, with lengths in voxels, and `A.T(y)` is its exact transpose. With one row, they
    also take (n, n) and (angles, columns). Each call copies its arrays to the GPU and back.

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
