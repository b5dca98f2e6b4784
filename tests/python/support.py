"""What the tests share: the command, and one small scan that every format must give back."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("BACKRAY_BINARY", str(ROOT / "target/debug/backray"))
DEGREES = np.arange(36) * 5.0
SHAPE = (36, 5, 40)


def command(*arguments, status=0, **options):
    line = [BINARY, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == status, f"status {done.returncode}: {done.stderr}"
    assert "panicked" not in done.stderr
    return done


def refusal(*arguments, status=1, **options):
    """The one line that a failing command ends with."""
    lines = command(*arguments, status=status, **options).stderr.splitlines()
    assert [line for line in lines if line.startswith("error")] == lines[-1:], lines
    return lines[-1]


def info(*arguments):
    return json.loads(command("info", *arguments, "--json").stdout)


def recon(source, *options, output="out.npy", device="cpu"):
    """A small scan's slices."""
    fixed = ("--device", device, "--center", 19.5, "--overwrite")
    command("recon", source, "-o", output, *fixed, *options)
    return np.load(output) if output.endswith(".npy") else None


def refused(source, *options, status=1):
    line = refusal("recon", source, "-o", "refused.npy", "--device", "cpu", *options, status=status)
    assert not list(Path().glob("refused*"))
    return line


def discs(width, radians, parts, center=None):
    """The exact sinogram of discs, each (x, y, radius, value)."""
    columns = np.arange(width) - ((width - 1) / 2 if center is None else center)
    total = np.zeros((len(radians), width))
    for x, y, radius, value in parts:
        offsets = columns - (x * np.cos(radians) - y * np.sin(radians))[:, None]
        total += 2 * value * np.sqrt(np.maximum(radius**2 - offsets**2, 0))
    return total


def _scan():
    rows = [discs(40, np.radians(DEGREES), [(z - 2, 4, 9 + z, 0.04)]) for z in range(SHAPE[1])]
    random = np.random.default_rng(0)
    flats, darks = (
        random.integers(110, 127, (3, *SHAPE[1:])),
        random.integers(2, 9, (2, *SHAPE[1:])),
    )
    counts = darks.mean(0) + (flats.mean(0) - darks.mean(0)) * np.exp(-np.stack(rows, 1))
    return (part.round().astype(np.uint16) for part in (counts, flats, darks))


# Small enough for any type to hold exactly.
COUNTS, FLATS, DARKS = _scan()


def attenuation(counts=COUNTS, flat=None, dark=None):
    flat = FLATS.mean(0) if flat is None else flat
    dark = DARKS.mean(0) if dark is None else dark
    return -np.log((counts - dark) / (flat - dark))


def plain_fbp(projections, degrees=DEGREES, center=19.5):
    """The convention in docs/geometry.md for even steps, in NumPy, sharing no code with backray."""
    count, _, width = projections.shape
    length = max(64, 1 << (2 * width - 1).bit_length())
    index = np.arange(length)
    distance = np.minimum(index, length - index)
    ramp = np.where(distance % 2 == 1, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0)
    ramp[0] = 0.25
    source = np.where(index < (width + length) // 2, np.minimum(index, width - 1), 0)
    filtered = np.fft.ifft(np.fft.fft(projections[..., source]) * np.fft.fft(ramp)).real
    filtered = np.pad(filtered[..., :width], ((0, 0), (0, 0), (1, 1)))
    y, x = np.mgrid[:width, :width] - (width - 1) / 2
    slices = 0
    for rows, angle in zip(filtered, np.radians(degrees), strict=True):
        at = center + x * np.cos(angle) - y * np.sin(angle)
        slices += np.array([np.interp(at, np.arange(-1, width + 1), row) for row in rows])
    return slices * np.pi / count * (np.hypot(x, y) <= width / 2)


EXPECTED = plain_fbp(attenuation())


def error(found, expected):
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def check(found, expected=EXPECTED):
    assert error(found, expected) < 1e-4


def exchange(path="scan.h5", data=COUNTS, theta=DEGREES, units="degrees", **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("exchange/data", data=data, **storage)
        file["exchange/data_white"], file["exchange/data_dark"] = FLATS, DARKS
        if theta is not None:
            file["exchange/theta"] = theta
        if theta is not None and units is not None:
            file["exchange/theta"].attrs["units"] = units
    return path
