"""Times the whole `backray recon` process, and measures its memory. Linux only.

    python benches/pipeline.py volume|cone|memory|large FOLDER [--backray PATH] [--device NAME]

volume  a 2048³ u16 scan to f32 TIFFs, beside a plain parallel read and write of the same bytes
cone    such a scan in a cone beam, with all the memory and with a tenth of the scan's size
memory  scans of one and ten times the rows, the larger over ten times the budget
large   a scan and a TIFF stack over 4 GiB, read back by tifffile
"""

import argparse
import os
import shutil
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np


class Command:
    def __init__(self, program: str, device: str) -> None:
        self.program, self.device = program, device

    def run(self, *arguments: object) -> tuple[float, float]:
        """The seconds and the peak resident megabytes of one run."""
        start = time.perf_counter()
        process = subprocess.Popen([self.program, *map(str, arguments)], stdout=subprocess.DEVNULL)
        peak = 0.0
        # The peak that the kernel reports at exit would include this process's, from before exec.
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.005)
        if process.returncode != 0:
            raise RuntimeError(f"backray {arguments} failed")
        return time.perf_counter() - start, peak

    def simulate(self, path: Path, width: int, rows: int, angles: int, *options: object) -> None:
        shape = ("--width", width, "--rows", rows, "--angles", angles)
        self.run("simulate", "-o", path, *shape, *options, "--overwrite")

    def recon(self, scan: Path, output: Path, *options: object) -> tuple[float, float]:
        return self.run("recon", scan, "-o", output, "--device", self.device, *options)


def resident(pid: int) -> float:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0.0
    sizes = (int(line.split()[1]) for line in lines if line.startswith(("VmHWM", "VmRSS")))
    return max(sizes, default=0) * 1024 / 1e6


def remove(folder: Path) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(Path.unlink, folder.iterdir()))
    folder.rmdir()


def plain_copy(scan: Path, output: Path, slices: int, slice_bytes: int) -> float:
    """Reads the scan and writes as many files, of the same size, on every core."""
    output.mkdir()
    share, threads = scan.stat().st_size // slices, len(os.sched_getaffinity(0))

    def work(first: int) -> None:
        buffer = memoryview(bytearray(slice_bytes))
        with scan.open("rb", buffering=0) as source:
            for index in range(first, slices, threads):
                os.preadv(source.fileno(), [buffer[:share]], index * share)
                with (output / str(index)).open("wb", buffering=0) as file:
                    file.write(buffer)

    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    return time.perf_counter() - start


def volume(command: Command, folder: Path) -> None:
    scan, output, side = folder / "scan.h5", folder / "slices", 2048
    command.simulate(scan, side, side, side)
    # The first round finds the driver's cache of shaders empty.
    for _ in range(2):
        print(f"plain read and write: {plain_copy(scan, output, side, 4 * side * side):.2f} s")
        remove(output)
        for method in ("direct", "fourier"):
            seconds, peak = command.recon(scan, output, "--method", method, "--quiet")
            print(f"{method}: {seconds:.2f} s, {peak:.0f} MB")
            remove(output)


def cone(command: Command, folder: Path) -> None:
    scan, output, side = folder / "scan.h5", folder / "slices", 2048
    beam = ("--source-to-axis", f"{3 * side}mm", "--pixel-size", "1mm")
    command.simulate(scan, side, side, side, "--full-turn", *beam)
    for memory in ((), (), ("--memory", f"{scan.stat().st_size // 10 >> 20}MiB")):
        seconds, peak = command.recon(scan, output, *beam, *memory, "--quiet")
        print(f"{' '.join(memory) or 'no limit'}: {seconds:.2f} s, {peak:.0f} MB")
        remove(output)


def compress(scan: Path, packed: Path) -> None:
    """Copies a scan with one gzip chunk for each frame."""
    with h5py.File(scan) as source, h5py.File(packed, "w") as target:
        for name in ("data_white", "data_dark", "theta"):
            source.copy(f"exchange/{name}", target, f"exchange/{name}")
        data = source["exchange/data"]
        layout = {"chunks": (1, *data.shape[1:]), "compression": "gzip"}
        copy = target.create_dataset("exchange/data", data.shape, data.dtype, **layout)
        with ThreadPoolExecutor() as pool:
            chunks = pool.map(lambda k: zlib.compress(data[k].tobytes(), 1), range(len(data)))
            for index, chunk in enumerate(chunks):
                copy.id.write_direct_chunk((index, 0, 0), chunk)


def memory(command: Command, folder: Path) -> None:
    scan, packed, output = folder / "scan.h5", folder / "packed.h5", folder / "slices"
    for rows in (256, 2560):
        command.simulate(scan, 512, rows, 512)
        compress(scan, packed)
        for source in (scan, packed):
            seconds, peak = command.recon(source, output, "--memory", "128MiB", "--quiet")
            size = scan.stat().st_size / 2**20
            print(f"{source.name}, {size:.0f} MiB within 128 MiB: {seconds:.2f} s, {peak:.0f} MB")
            remove(output)


def large(command: Command, folder: Path) -> None:
    import tifffile

    scan, stack, last = folder / "scan.h5", folder / "stack.tif", folder / "last.npy"
    command.simulate(scan, 512, 4200, 1024)
    command.recon(scan, stack, "--center", 255.5, "--method", "fourier")
    # The scan's last bytes reach the same code through another reader.
    with h5py.File(scan) as file:
        for name in ("data", "data_white", "data_dark"):
            np.save(folder / f"{name}.npy", file[f"exchange/{name}"][:, -1:])
    parts = ("--flats", folder / "data_white.npy", "--darks", folder / "data_dark.npy")
    options = ("--angles", "0:180", "--center", 255.5, "--method", "fourier")
    command.recon(folder / "data.npy", last, *parts, *options)
    with tifffile.TiffFile(stack) as file:
        found, expected = file.pages[4199].asarray(), np.load(last)[0]
        if not (file.is_bigtiff and expected.any() and np.allclose(found, expected, atol=1e-7)):
            raise RuntimeError("the last slice is wrong")
    sizes = " and ".join(f"{path.stat().st_size / 2**30:.2f} GiB" for path in (scan, stack))
    print(f"{sizes}: the last slice is right")


def main() -> None:
    benchmarks = {"volume": volume, "cone": cone, "memory": memory, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backray", default="target/release/backray")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    folder = arguments.folder / f"backray-bench-{os.getpid()}"
    folder.mkdir()
    try:
        benchmarks[arguments.benchmark](Command(arguments.backray, arguments.device), folder)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
