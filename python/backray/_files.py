"""Scans and volumes on disk."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Floats
from ._running import DeviceChoice, Progress, Watcher, open_device
from ._settings import INPUT_OPTIONS, encode

Path = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scan:
    """A scan in memory, as float32 counts that `normalize` can take."""

    projections: Floats
    """(angles, rows, columns)."""
    flats: Floats | None
    """(frames, rows, columns)."""
    darks: Floats | None
    """(frames, rows, columns)."""
    theta: NDArray[np.float64] | None
    """In radians."""
    pixel_size: float | None
    """Of these arrays' pixels, which `bin` makes larger, in metres."""
    info: dict[str, Any]
    """What `info` returns. It describes the file, before `rows` and `bin`."""

    def __repr__(self) -> str:
        angles, rows, columns = self.projections.shape
        flats, darks = (0 if own is None else len(own) for own in (self.flats, self.darks))
        ends = None if self.theta is None else np.degrees(self.theta[[0, -1]])
        size = self.pixel_size
        lines = [
            f"Scan of {self.info.get('data', 'arrays')}",
            f"{angles} projections of {rows} rows and {columns} columns",
            f"{flats} flats and {darks} darks",
            "no angles" if ends is None else f"angles from {ends[0]:g}° to {ends[1]:g}°",
            "no pixel size" if size is None else f"pixels of {size * 1e6:g} µm",
        ]
        return "\n  ".join(lines)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `recon` did."""

    shape: tuple[int, int, int]
    """The whole volume's."""
    center: float
    """The rotation axis's column."""
    range: tuple[float, float] | None
    """The values that an integer type's ends stand for."""
    computed: int
    """The slices that this call computed."""
    complete: bool
    """Whether the output has its name. It has not while other shards are unfinished."""
    filled_pixels: int
    """The bad pixels that this call filled from their neighbours."""
    unfilled_pixels: int
    """Those with no good neighbour, which it took for air."""


def listed(input: Path | Sequence[Path]) -> list[Path]:
    return [input] if isinstance(input, str | bytes | os.PathLike) else list(input)


def run(
    input: Path | Sequence[Path],
    output: Path,
    options: dict[str, Any],
    device: DeviceChoice,
    progress: Progress = False,
    decide_only: bool = False,
    default_memory: int | None = None,
) -> Summary:
    paths = (listed(input), output, options.get("preview") or None)
    settings = encode({**options, "preview": None})
    text = _native.recon(
        open_device(device), paths, settings, decide_only, default_memory, Watcher(progress)
    )
    fields: dict[str, Any] = json.loads(text)
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Summary(**fields)


def recon(
    input: Path | Sequence[Path],
    output: Path,
    *,
    device: DeviceChoice = "auto",
    progress: Progress = True,
    **options: Any,
) -> Summary:
    """Reconstructs a scan on disk into a volume on disk, as `backray recon` does.

    The options are the command's, with underscores: `center=295.6, rings=True, rows=(0, 100)`.
    A value is text as the command takes it, a number in metres, keV or bytes, or a pair.
    `settings` names a TOML file of them, or a volume whose record has them.
    With `stitch=True`, the input may be a list of the parts.
    """
    return run(input, output, options, device, progress)


def describe(
    input: Path, options: dict[str, Any], pixels: bool, progress: Progress = False
) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    if unknown := options.keys() - INPUT_OPTIONS:
        raise TypeError(f"{', '.join(sorted(unknown))}: not among the input options")
    text, arrays = _native.read(input, encode(options), pixels, Watcher(progress))
    return json.loads(text), arrays


def info(input: Path, **options: Any) -> dict[str, Any]:
    """What a scan holds, as `backray info --json` gives it. It takes `recon`'s input options."""
    return dict(describe(input, options, False)[0]["info"])


def _level(projections: Floats, flats: Floats, darks: Floats, doses: dict[str, Any]) -> None:
    """Scales each frame to one dose, and each projection to the mean of all the flats."""
    dark = darks.mean(0) if darks.size else 0
    flats -= dark
    flats /= np.concatenate(doses["flats"])[:, None, None]
    ends = np.cumsum([len(series) for series in doses["flats"]])
    gains, mean = [series.mean(0) for series in np.split(flats, ends[:-1])], flats.mean(0)
    flats += dark
    for frame, (dose, between) in zip(projections, doses["projections"], strict=True):
        before, after = gains[int(between)], gains[min(int(between) + 1, len(gains) - 1)]
        gain = before + between % 1 * (after - before)
        drift = np.divide(mean, gain, out=np.ones_like(mean), where=gain > 0)
        frame[...] = dark + (frame - dark) * drift / dose


def read(input: Path, *, progress: Progress = True, **options: Any) -> Scan:
    """Reads a scan into memory. It takes `recon`'s input options, such as `rows` and `bin`.

    The values are as stored, unless the file gives exposure times or doses that differ. Then every
    frame is scaled to one dose, so that `normalize` gives the attenuation that `recon` uses.

    A bin is the plain mean of its pixels, bad ones too, and every series of flats is in one stack.
    `recon` does better on both counts. A centre found in binned arrays counts binned columns.
    """
    for name in ("air_columns", "air_region"):
        if options.get(name) is not None:
            raise TypeError(f"{name} normalises, and `read` returns the values as they are stored")
    if options.get("shifts") not in (None, "none"):
        raise TypeError("shifts move the frames, and `read` returns them as they are stored")
    found, arrays = describe(input, options, True, progress)
    projections, flats, darks = (array.reshape(-1, *found["shape"][1:]) for array in arrays)
    if found["doses"]:
        _level(projections, flats, darks, found["doses"])
    size = found["info"]["geometry"]["pixel_size"]
    return Scan(
        projections=projections,
        flats=flats if flats.size else None,
        darks=darks if darks.size else None,
        theta=None if found["theta"] is None else np.array(found["theta"]),
        pixel_size=size and size * int(options.get("bin") or 1),
        info=found["info"],
    )
