"""A scan's views and its volume, as the native module takes them."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays

# Radians for the functions on arrays, and degrees in the settings.
_ANGLES = {"tilt", "lamino", "rotate"}


def views(theta: ArrayLike | None, vectors: ArrayLike | None, count: int | None = None) -> Any:
    """The angles or the vectors, whichever is given, as lists."""
    if (theta is None) == (vectors is None):
        raise TypeError("give either theta or vectors")
    if theta is not None:
        return _arrays.angles(theta, count)
    table = _arrays.real("vectors", np.asanyarray(vectors))
    if table.ndim != 2 or table.shape[1] != 12:
        raise ValueError(f"vectors must be (views, 12), not {table.shape}")
    if count is not None and len(table) != count:
        raise ValueError(f"there are {len(table)} vectors for {count} projections")
    return table.astype(np.float64).tolist()


def layout(
    shape: tuple[int, int],
    theta: ArrayLike | None,
    vectors: ArrayLike | None = None,
    size: int | None = None,
    degrees: bool = False,
) -> dict[str, Any]:
    rows, columns = map(operator.index, shape)
    if min(rows, columns, 1 if size is None else size) < 1:
        raise ValueError("the rows, the columns and size must be positive")
    if size is not None and vectors is not None:
        raise ValueError("with vectors, give volume_shape in place of size")
    table = {"theta": None, "vectors": None}
    table["theta" if vectors is None else "vectors"] = views(theta, vectors)
    return table | {"degrees": degrees, "rows": rows, "columns": columns, "size": size}


def numbers(**given: ArrayLike | None) -> dict[str, Any]:
    """Numeric arguments as settings. An angle of 0 is one that is not given."""
    known = {name: np.asarray(value, float) for name, value in given.items() if value is not None}
    return {
        name: (np.degrees(value) if name in _ANGLES else value).tolist()
        for name, value in known.items()
        if name not in _ANGLES or value.any()
    }


def check_beam(vectors: ArrayLike | None, beam: str | None, pixel_size: float | None) -> None:
    if vectors is None:
        return
    if pixel_size is not None:
        raise ValueError("the vectors give the pixel's size; voxel_size sets the volume's")
    if beam is None and np.allclose(np.linalg.norm(np.asarray(vectors)[:, :3], axis=1), 1):
        raise ValueError('the vectors look as if they begin with a direction; give beam="parallel"')


def grid(
    vectors: ArrayLike | None,
    voxel_size: float | None,
    volume_shape: tuple[int, int, int] | None,
    rotate: ArrayLike | None,
) -> dict[str, Any]:
    """A volume's arguments as settings. Vectors count in voxels, as ASTRA's do."""
    if voxel_size is None and vectors is not None:
        voxel_size = 1.0
    shape = None if volume_shape is None else np.ravel(volume_shape).tolist()
    return numbers(voxel_size=voxel_size, rotate=rotate) | {"volume_shape": shape}
