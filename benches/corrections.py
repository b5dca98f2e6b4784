"""Measures ring and zinger removal on phantoms and real scans, beside algotom's remove_all_stripe.

    python benches/corrections.py SCANS [NEUTRON_FOLDER]

It needs algotom, SciPy, h5py and tifffile. SCANS holds the folders tooth, savu_tiff, sarepy and
dendrite.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tifffile
from algotom.prep.removal import remove_all_stripe  # type: ignore[import-not-found, unused-ignore]
from scipy.ndimage import map_coordinates, median_filter

import backray

Array = np.ndarray[Any, Any]
QUIET: dict[str, Any] = {"progress": False}
WIDTH = 400
THETA = np.arange(400) * np.pi / 400


def algotom(sinogram: Array) -> Array:
    return np.asarray(-np.log(remove_all_stripe(np.exp(-sinogram))))


def ours(sinogram: Array) -> Array:
    return backray.remove_rings(sinogram, **QUIET)


def rms(values: Any) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def halves(image: Array) -> Array:
    """The two half circles about the axis, as (2, angles, radii). A stripe marks one of them."""
    middle, radii = (len(image) - 1) / 2, np.arange(4, int(0.44 * len(image)))
    turns = np.add.outer([0, np.pi], np.linspace(0.15, np.pi - 0.15, 300))[..., None]
    places = [middle + radii * np.sin(turns), middle + radii * np.cos(turns)]
    return np.asarray(map_coordinates(image, places, order=1))


def rings(image: Array, reach: int = 15) -> float:
    """The radial detail that all of a half circle shares."""
    polar = halves(image)
    return rms(np.median(polar - median_filter(polar, (1, 1, reach), mode="nearest"), 1))


def harm(before: Array, after: Array) -> float:
    """The change that is not the same along a half circle, as a share of the slice."""
    change = halves(after - before)
    return rms(change - change.mean(1, keepdims=True)) / rms(halves(before))


def phantoms() -> None:
    random, columns = np.random.default_rng(0), np.arange(WIDTH)
    clean = random.normal(0, 0.003, (len(THETA), WIDTH))
    for x, y, radius, value in [(0, 0, 180, 2e-3), (60, -40, 45, 4e-3), (-90, 60, 25, -1e-3)]:
        offsets = columns - 199.5 - (x * np.cos(THETA) - y * np.sin(THETA))[:, None]
        clean += 2 * value * np.sqrt(np.maximum(radius**2 - offsets**2, 0))
    fbp = backray.Reconstructor(WIDTH, THETA)
    smooth = np.zeros_like(clean)
    for x, y, width, value in [(0, 0, 60, 1), (50, 30, 20, 0.3), (-40, 60, 12, 0.2)]:
        offsets = columns - 199.5 - (x * np.cos(THETA) - y * np.sin(THETA))[:, None]
        smooth += value * np.exp(-0.5 * (offsets / width) ** 2)
    truth, soft, faint, on_smooth = fbp(clean), [], [], []
    for _ in range(24):
        places, widths = random.uniform(60, 340, (16, 1)), random.uniform(1.5, 4, (16, 1))
        heights = random.choice([-1, 1], 16) * random.uniform(0.01, 0.03, 16)
        striped = clean + heights @ np.exp(-0.5 * ((columns - places) / widths) ** 2)
        soft.append(rings(fbp(ours(striped)) - truth, 61) / rings(fbp(striped) - truth, 61))
        striped = clean + random.normal(0, 0.005, WIDTH)
        faint.append(rms(fbp(ours(striped)) - truth) / rms(fbp(striped) - truth))
        striped = smooth + random.normal(0, 0.005, WIDTH)
        on_smooth.append(rms(fbp(ours(striped) - smooth)) / rms(fbp(striped - smooth)))
    kinds = {"soft rings": soft, "faint stripes": faint, "those on a smooth sample": on_smooth}
    for name, left in kinds.items():
        print(f"{name} left: median {np.median(left):.0%}, from {min(left):.0%} to {max(left):.0%}")
    print(f"change of a clean slice: {rms(fbp(ours(clean)) - truth) / rms(truth):.2%}")


def stack(folder: Path, pattern: str) -> Array:
    return np.array([tifffile.imread(path) for path in sorted(folder.glob(pattern))], "f4")


def spots(frames: Array) -> int:
    """The pixels that are 0.3 less attenuating than the median of the 25 around them."""
    return int((median_filter(frames, (1, 5, 5)) - frames > 0.3).sum())


def sinograms(scans: Path, neutron: Path | None) -> Iterator[tuple[str, Array, Array, float]]:
    """Each real scan's name, one row of its attenuation, its angles and its centre."""
    with h5py.File(scans / "tooth/tooth.h5") as file:
        parts = [file[f"exchange/data{end}"][:] for end in ("", "_white", "_dark")]
    yield "tooth", backray.normalize(*parts)[:, 0], np.arange(181) * np.pi / 181, 295.6
    parts = [stack(scans / "savu_tiff", name) for name in ("tiffs/*", "flat*", "dark*")]
    yield "savu", backray.normalize(*parts)[:, 67], np.linspace(0, np.pi, 91), 85.8
    counts = stack(scans / "sarepy", "*.tif")[0]
    depths = backray.normalize(counts / np.median(counts[:, :30], 1)[:, None], np.ones(503))
    yield "sarepy", depths, np.linspace(0, 2 * np.pi, 459), 245.2
    depths = np.load(scans / "dendrite/sinogram.npy") / 1000
    yield "dendrite", depths, np.linspace(0, np.pi, 360), 629.1
    if neutron:
        data, flats, darks = (stack(neutron, f"{name}_*") for name in ("ct5s", "ob", "dc"))
        before = backray.normalize(data[::40], np.median(flats, 0), np.median(darks, 0))
        print(f"spot pixels: {spots(before)} fall to {spots(backray.remove_zingers(before))}")
        band = np.s_[:, 59:70]
        depths = backray.normalize(data[band], flats[band], darks[band], zingers=True)
        yield "neutron", depths[:, 5], np.linspace(0, 2 * np.pi, 376), 399


def main() -> None:
    phantoms()
    neutron = Path(sys.argv[2]) if len(sys.argv) > 2 else None
    for name, sinogram, theta, center in sinograms(Path(sys.argv[1]), neutron):
        fbp = backray.Reconstructor(sinogram.shape[1], theta, center)
        before = fbp(sinogram)
        for method in (ours, algotom):
            after = fbp(method(sinogram))
            reach = 61 if name == "dendrite" else 15
            left = rings(after, reach) / rings(before, reach)
            print(f"{name}, {method.__name__}: left {left:.0%}, harm {harm(before, after):.1%}")


if __name__ == "__main__":
    main()
