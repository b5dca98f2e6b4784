"""Compares `denoise` with the filters, on the foam of solvers.py with four times its views.

python benches/denoise.py FOLDER [SIDE]
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import backray
from solvers import foam, measured


def main() -> None:
    folder, side = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 512
    truth, theta = foam(side), np.linspace(0, 2 * np.pi, side, endpoint=False)
    beam: dict[str, Any] = {"source_to_axis": 3.0 * side, "pixel_size": 1.0}
    scan, volume = folder / "foam.npy", folder / "foam-slices.npy"
    np.save(scan, measured(backray.Projector((side, side), theta, mask=True, **beam)(truth)))
    given = {"angles": "0:360", "input_kind": "attenuation", "center": (side - 1) / 2, **beam}
    given |= {"as_given": True, "direction": "forward", "overwrite": True, "progress": False}
    warnings.simplefilter("ignore", backray.Notice)
    filters = ("ramp", "shepp-logan", "cosine", "hamming", "hann")
    choices: list[dict[str, Any]] = [{"filter": name} for name in filters]
    for options in (*choices, {"denoise": True}, {"method": "tv"}):
        start = time.perf_counter()
        backray.recon(scan, volume, **given, **options)
        seconds = time.perf_counter() - start
        error = np.linalg.norm(np.load(volume) - truth) / np.linalg.norm(truth)
        print(f"| {options} | {seconds:.2f} s | {error:.3f} |", flush=True)


if __name__ == "__main__":
    main()
