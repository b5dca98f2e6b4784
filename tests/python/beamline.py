"""A scan with enough frames and counts to go wrong in ordinary ways, and its right slices."""

import h5py
import numpy as np

from support import command, discs, error, plain_fbp

WIDTH, ROWS, AXIS, DARK = 96, 6, 49.2, 100
DEGREES = np.arange(120) * 1.5
BEAM = 20000 * (1 - 0.2 * np.linspace(-1, 1, WIDTH) ** 2)
PARTS = [(0, 0, 30, 0.01), (10, -8, 9, 0.03), (-14, 5, 6, 0.02)]


def depth(degrees=DEGREES):
    return discs(WIDTH, np.radians(degrees), PARTS, AXIS)


def frames(light, noise=2):
    """(frames, columns) of light, as (frames, rows, columns) of counts."""
    light = np.repeat(np.atleast_2d(light)[:, None], ROWS, 1)
    counts = light + DARK + np.random.default_rng(len(light)).normal(0, noise, light.shape)
    return np.clip(counts.round(), 0, 65535).astype("u2")


def fields(light, count=4):
    return frames(np.tile(light, (count, 1)))


def drifting(share):
    """A beam that fades and whose stripes move, at this share of the scan."""
    before, after = (1 + 0.05 * np.sin(np.arange(WIDTH) / 3 + phase) for phase in (0, 2))
    share = np.atleast_1d(share)[:, None]
    return BEAM * ((1 - share) * before + share * 0.9 * after)


LIGHT = BEAM * np.exp(-depth())
COUNTS, FLATS, DARKS = frames(LIGHT), fields(BEAM), fields(0 * BEAM)
DRIFTED = frames(drifting((np.arange(120) + 0.5) / 120) * np.exp(-depth()))


def hdf5(name, items):
    """A pair is a value and its unit."""
    with h5py.File(name, "w") as file:
        for path, item in items.items():
            value, unit = item if isinstance(item, tuple) else (item, None)
            file[path] = value
            if unit:
                file[path].attrs["units"] = unit
    return name


def exchange(data=COUNTS, flats=FLATS, darks=DARKS, degrees=DEGREES, more=()):
    parts = {"data": data, "data_white": flats, "data_dark": darks, "theta": (degrees, "deg")}
    return hdf5("scan.h5", {f"exchange/{name}": item for name, item in parts.items()} | dict(more))


def nxtomo(data=COUNTS, flats=FLATS, more=()):
    """Four darks and four flats, and then the projections."""
    parts = {
        "instrument/detector/data": np.concatenate([DARKS, flats, data]),
        "instrument/detector/image_key": [2] * 4 + [1] * 4 + [0] * 120,
        "sample/rotation_angle": (np.r_[[0] * 8, DEGREES], "degree"),
    }
    return hdf5("scan.nx", {f"entry/{name}": item for name, item in (parts | dict(more)).items()})


def said(source, *options, device="cpu"):
    """What a run that succeeds prints. Its slices are in out.npy."""
    fixed = ("-o", "out.npy", "--overwrite", "--device", device, "--center", AXIS)
    return command("recon", source, *fixed, *options).stderr


def right(source, *options, degrees=DEGREES, limit=0.01, device="cpu"):
    """The same, once every slice has been compared with that of perfect data."""
    text = said(source, *options, device=device)
    expected = plain_fbp(depth(degrees)[:, None], degrees, AXIS)[0]
    assert max(error(found, expected) for found in np.load("out.npy")) < limit, text
    return text
