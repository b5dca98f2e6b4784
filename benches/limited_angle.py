"""Reconstructs a measured 60° fan-beam scan from every fourth view, by each method.

    python benches/limited_angle.py FOLDER [PICTURE.png]

The folder holds the Helsinki Tomography Challenge's sinogram, its angles and its segmentation.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from skimage.filters import threshold_otsu
from skimage.io import imread, imsave

import backray

BEAM: dict[str, Any] = {"source_to_axis": 0.41066, "pixel_size": 0.2e-3 * 410.66 / 553.74}


def main() -> None:
    folder = Path(sys.argv[1])
    y, theta = np.load(folder / "sinogram.npy"), np.radians(np.loadtxt(folder / "angles.txt"))
    truth = np.atleast_3d(imread(folder / "htc2022_ta_full_recon_fbp_seg.png"))[..., 0] > 0
    given = np.arange(len(y)) % 4 == 0
    A = backray.Projector((1, y.shape[1]), theta[given], mask=True, **BEAM)
    between = backray.Projector((1, y.shape[1]), theta[~given], **BEAM)

    warnings.simplefilter("ignore", backray.Notice)
    slices = {
        "fbp": backray.fbp(y[given], theta[given], **BEAM),
        "cgls": backray.cgls(A, y[given], progress=False),
        "sirt": backray.sirt(A, y[given], nonnegative=True, progress=False),
        "tv": backray.tv(A, y[given], nonnegative=True, progress=False),
    }
    print("| method | error in the views between | correlation | pixels that agree |")
    for name, found in slices.items():
        miss = np.linalg.norm(between(found) - y[~given]) / np.linalg.norm(y[~given])
        inner = found[24:-24, 24:-24]
        solid = inner > threshold_otsu(inner)
        correlation = np.corrcoef(solid.ravel(), truth.ravel())[0, 1]
        print(f"| {name} | {miss:.2%} | {correlation:.2f} | {np.mean(solid == truth):.0%} |")
    if len(sys.argv) > 2:
        panels = [slices[name] / np.percentile(slices[name], 99.5) for name in ("fbp", "tv")]
        imsave(sys.argv[2], (255 * np.hstack(panels).clip(0, 1)).astype(np.uint8))


if __name__ == "__main__":
    main()
