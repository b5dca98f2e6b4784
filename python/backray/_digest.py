"""What a solver needs to know of projections, found where they are, with PyTorch or CuPy."""

from typing import Any

import numpy as np

from . import _cuda

# About this many values show the noise.
_SAMPLED = 1 << 18


def digest(y: Any, sides: list[list[int]], ends: list[list[int]]) -> dict[str, Any]:
    """The fields of the Rust `Digest`, from (angles, rows, columns) and its `Edges`."""
    views, rows, columns = y.shape
    across, every = np.arange(columns), _cuda.like(np.arange(views), y)
    left, right = np.array(sides).T[:, :, None]
    means = [y.mean(0)]
    for places in (left - 1 - across, right + across):
        nearest = places.clip(0, columns - 1)
        beside = y[every[:, None], :, _cuda.like(nearest, y)]
        means.append((beside * _cuda.like(nearest == places, y)[..., None]).mean(0).T)

    count = min(views * rows, _SAMPLED // columns + 1)
    row, view = np.divmod(np.arange(count) * views * rows // count, views)
    lines = y[_cuda.like(view, y), _cuda.like(row, y)]
    bends = abs(lines[:, 2:] - 2 * lines[:, 1:-1] + lines[:, :-2]).reshape(-1)
    largest = _cuda.library(y).amax(abs(y), (0, 2))
    # Squares of the values themselves might leave float32's range.
    squares = ((y / largest.clip(1e-37, None)[:, None]) ** 2).sum((0, 2))
    sizes = zip(largest.tolist(), squares.tolist(), strict=True)
    return {
        "sizes": [[size, size * size * square] for size, square in sizes],
        "bend": float(bends[bends.argsort()[len(bends) // 2]]) if len(bends) else 0.0,
        "rows": list(zip(*(mean.tolist() for mean in means), strict=True)),
        "ends": [y[every, _cuda.like(end, y)].mean(0).tolist() for end in np.array(ends).T.copy()],
    }
