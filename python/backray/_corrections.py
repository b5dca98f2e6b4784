"""Corrections of projections. Each returns attenuation, and fills bad pixels on the way."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native
from ._arrays import Floats
from ._running import DeviceChoice, Progress, Watcher, open_device
from ._settings import encode

# No measurement gets through this much attenuation.
_MOST_DEPTH = 20


def coefficients(beam_hardening: ArrayLike | None) -> list[float] | None:
    """One number or several, as a list."""
    if beam_hardening is None:
        return None
    return [float(value) for value in _arrays.real("beam_hardening", beam_hardening).ravel()]


def _correct(
    projections: ArrayLike,
    device: DeviceChoice,
    out: Floats | None,
    progress: Progress,
    **steps: Any,
) -> Floats:
    data, shape = _arrays.stack("projections", projections)
    arrays = {name: steps.pop(name, None) for name in ("flats", "darks", "paganin")}
    for name in ("ring_size", "zinger_size"):
        if steps.get(name) is not None and operator.index(steps[name]) < 1:
            raise ValueError(f"{name} must be positive")
    inputs = [data]
    for name in ("flats", "darks"):
        if arrays[name] is not None:
            frames = _arrays.plain(_arrays.real(name, arrays[name]), np.float32)
            if data.shape[1:] not in (frames.shape, frames.shape[1:]) or frames.size == 0:
                raise ValueError(f"the {name} are {frames.shape}, for projections of {data.shape}")
            arrays[name] = frames
            inputs.append(frames)
    out = _arrays.output(out, data.shape, np.float32, *inputs)
    asked = arrays | {"options": encode(steps)}
    _native.correct(open_device(device), data, shape, asked, out, Watcher(progress))
    return out


def _attenuation(projections: ArrayLike, remedy: str) -> Floats:
    """Refuses counts, in which a zinger is high and not low, and which have no exponential."""
    data, (angles, rows, columns) = _arrays.stack("projections", projections)
    lines = data.reshape(-1, columns)[:: max(1, angles * rows // 499)]
    lines = np.where(np.isfinite(lines), lines, 0)
    sides, middle = (float(np.median(lines[:, own])) for own in ([0, -1], [columns // 2]))
    if np.percentile(lines, 5) > _MOST_DEPTH or sides > max(_MOST_DEPTH, middle):
        raise ValueError(f"the projections must be attenuation, but look like counts; {remedy}")
    if abs(sides - 1) < 0.1 and middle < 0.9 * sides:
        text = "the projections must be attenuation, but look like transmission; take -log of them"
        Watcher().notice(True, text)
    return data


def normalize(
    projections: ArrayLike,
    flats: ArrayLike,
    darks: ArrayLike | None = None,
    *,
    zingers: bool = False,
    zinger_size: int | None = None,
    zinger_threshold: float | None = None,
    beam_hardening: ArrayLike | None = None,
    device: DeviceChoice = "auto",
    out: Floats | None = None,
    progress: Progress = True,
) -> Floats:
    """From counts to attenuation: -ln((counts - dark) / (flat - dark)).

    `flats` and `darks` are one frame or a stack. `zingers` also removes bright spots from all
    three, as `remove_zingers` does. With `beam_hardening=(C2, C3, ...)`, an attenuation p becomes
    p + C2 p² + C3 p³ + ...
    """
    if flats is None:
        raise ValueError("there are no flats to normalize by")
    steps: dict[str, Any] = {"flats": flats, "darks": darks, "zingers": bool(zingers)}
    steps |= {"zinger_size": zinger_size, "zinger_threshold": zinger_threshold}
    steps |= {"beam_hardening": coefficients(beam_hardening)}
    return _correct(projections, device, out, progress, **steps)


def fill_bad_pixels(
    projections: ArrayLike,
    *,
    device: DeviceChoice = "auto",
    out: Floats | None = None,
    progress: Progress = True,
) -> Floats:
    """Fills attenuation that is not finite from its neighbours in the row."""
    return _correct(projections, device, out, progress)


def remove_zingers(
    projections: ArrayLike,
    *,
    zinger_size: int | None = None,
    zinger_threshold: float | None = None,
    device: DeviceChoice = "auto",
    out: Floats | None = None,
    progress: Progress = True,
) -> Floats:
    """Removes bright spots and short tracks from attenuation. For counts, see `normalize`.

    They are at most `zinger_size` pixels long, by default 5, and their attenuation is at least
    `zinger_threshold` below their surroundings', by default 0.1.
    """
    data = _attenuation(projections, "use normalize(..., zingers=True)")
    steps = {"zinger_size": zinger_size, "zinger_threshold": zinger_threshold}
    return _correct(data, device, out, progress, zingers=True, **steps)


def remove_rings(
    projections: ArrayLike,
    strength: float = 1.0,
    *,
    ring_size: int | None = None,
    device: DeviceChoice = "auto",
    out: Floats | None = None,
    progress: Progress = True,
) -> Floats:
    """Removes the stripes that become rings from attenuation. A strength of 1 suits most scans.

    `ring_size` is the widest stripe in columns, by default 64.
    """
    return _correct(projections, device, out, progress, rings=float(strength), ring_size=ring_size)


def paganin(
    projections: ArrayLike,
    delta_beta: float,
    *,
    energy: float,
    distance: float,
    pixel_size: float,
    device: DeviceChoice = "auto",
    out: Floats | None = None,
    progress: Progress = True,
) -> Floats:
    """Single-distance phase retrieval on attenuation, with keV and metres.

    The projections must be (angles, rows, columns), since a 2-D array could mean two things.
    """
    data = _attenuation(projections, "call normalize first")
    if data.ndim != 3:
        raise ValueError(
            "projections must be (angles, rows, columns): "
            "pass one projection as array[None], and one sinogram as array[:, None]"
        )
    numbers = [float(value) for value in (delta_beta, energy, distance, pixel_size)]
    return _correct(data, device, out, progress, paganin=numbers)
