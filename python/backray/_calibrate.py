"""Finds a scan's geometry from its projections."""

import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native
from ._running import Watcher


def calibrate(
    projections: ArrayLike, theta: ArrayLike | None = None, *, lamino: bool = False
) -> dict[str, Any]:
    """Finds the geometry of attenuation, and returns it as keywords for `fbp` and `Projector`.

    They are `theta`, `center` and whichever of `tilt`, `source_to_axis`, `center_row` and `lamino`
    the projections show, with a `pixel_size` of 1. Where frames have moved, the detector is offset
    or slanted, or the axis is horizontal, they are `vectors` and `beam`.

    Args:
        projections: (angles, rows, columns).
        theta: The angles in radians, which stand unless the projections plainly disagree. Without
            them, the arc of even steps is found.
        lamino: Whether to look for a laminography angle.

    Raises:
        ValueError: If the projections do not show their centre, or an arc that is not given.
    """
    data, shape = _arrays.stack("projections", _arrays.real("projections", projections))
    angles = None if theta is None else _arrays.angles(theta, shape[0])
    found = json.loads(_native.calibrate(data, shape, angles, bool(lamino), Watcher()))
    is_cone = found["source_to_axis"] is not None
    if found["vectors"]:
        return {"vectors": np.array(found["vectors"]), "beam": "cone" if is_cone else "parallel"}
    keywords = {"theta": np.array(found["theta"]), "center": found["center"]}
    keywords |= {name: found[name] for name in ("tilt", "lamino") if found[name]}
    if is_cone:
        keywords |= {name: found[name] for name in ("source_to_axis", "center_row")}
        keywords["pixel_size"] = 1.0
    return keywords
