"""How well and how quickly the geometry is found.

    python benches/calibration.py harm|faults [--seeds N]
    python benches/calibration.py speed FOLDER [--backray PATH] [--device NAME] [--bones DIR]

harm    sound phantoms, of which nothing but the centre should be changed
faults  phantoms with one fault each
speed   a clean scan of --side 2048 cubed with and without --as-given, and one of half the side
        whose frames jitter. Linux only
"""

import argparse
import json
import subprocess
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from phantoms import FAULTS, blur, found_vectors, scan
from pipeline import Command, remove


def trial(seed: int, fault: str) -> tuple[float, bool]:
    """The blur that is left, or NaN for a refusal, and whether more than the centre was found."""
    import backray

    projections, circle, _ = scan(seed, fault)
    count = len(projections)
    even = np.arange(count) * abs(np.polyfit(np.arange(count), circle.theta, 1)[0])
    try:
        found = backray.calibrate(projections, None if fault == "arc" else even)
    except ValueError:
        return np.nan, False
    is_plain = found.keys() == {"theta", "center"} and np.allclose(found["theta"], even)
    return blur(circle.shape, circle.vectors(), found_vectors(circle.shape, found)), not is_plain


def accuracy(faults: tuple[str, ...], seeds: int) -> None:
    warnings.simplefilter("ignore")
    print("| fault | changed | refused | median blur | over 0.25 | over 1 |\n" + "| --- " * 6 + "|")
    for fault in faults:
        left, changed = np.array([trial(seed, fault) for seed in range(seeds)]).T
        counts = (int(changed.sum()), np.isnan(left).sum(), f"{np.nanmedian(left):.2f}")
        cells = (fault, *counts, (left > 0.25).sum(), (left > 1).sum())
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def jitter(path: Path) -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
    """Moves each frame by whole pixels, so that the truth owes nothing to interpolation."""
    with h5py.File(path, "a") as file:
        data = file["exchange/data"]
        shifts = np.random.default_rng(0).normal(0, 2, (len(data), 2)).round().astype(np.int64)
        flat, dark = (file[f"exchange/data_{name}"][:].mean(0) for name in ("white", "dark"))

        def move(index: int) -> None:
            (x, y), (rows, columns) = shifts[index], flat.shape
            wide = np.pad((data[index] - dark) / (flat - dark), 16, "edge")
            data[index] = dark + (flat - dark) * wide[16 - y :][:rows, 16 - x :][:, :columns]

        with ThreadPoolExecutor() as pool:
            list(pool.map(move, range(len(data))))
    return shifts


def speed(command: Command, folder: Path, bones: Path | None) -> None:
    path, output, side = folder / "scan.h5", folder / "volume", command.side

    def seconds(source: Path, *options: object) -> float:
        elapsed, _ = command.recon(source, output, "-q", *options)
        remove(output)
        return elapsed

    if bones:
        print(f"the bones: {min(seconds(bones) for _ in range(3)):.1f} s")
        return
    command.simulate(path, side, side, side, "--noise")
    for method in ("fourier", "direct"):
        rounds = [
            [seconds(path, "--method", method, *more) for more in ([], ["--as-given"])]
            for _ in range(3)
        ]
        found, given = np.median(rounds, 0)
        print(f"{side}³, {method}: {found:.2f} s, as given {given:.2f}: {found / given:.2f} times")

    command.simulate(path, side // 2, side // 2, side // 2, "--noise")
    shifts, start = jitter(path), time.perf_counter()
    line = [command.program, "calibrate", str(path), "--json"]
    answer = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    elapsed, theta = time.perf_counter() - start, np.linspace(0, np.pi, len(shifts), endpoint=False)
    (x, y), unseen = (
        (answer["shifts"] - shifts).T,
        np.c_[theta * 0 + 1, np.cos(theta), np.sin(theta)],
    )
    errors = np.std(x - unseen @ np.linalg.lstsq(unseen, x)[0]), np.std(y)
    print(f"{side // 2}³ aligned in {elapsed:.1f} s, to {errors[0]:.3f} and {errors[1]:.3f} pixels")
    print(f"and reconstructed with that in {seconds(path, '--method', 'fourier'):.1f} s")
    path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["harm", "faults", "speed"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--backray", default="backray")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--bones", type=Path)
    given = parser.parse_args()
    if given.what == "speed":
        speed(Command(given.backray, given.device, given.side), given.folder, given.bones)
    elif given.what == "harm":
        accuracy(FAULTS[:1], given.seeds or 300)
    else:
        accuracy(FAULTS[1:], given.seeds or 20)
