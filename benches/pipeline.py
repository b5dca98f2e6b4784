"""Times the whole `backray recon` process, and measures its memory. Linux only.

    python benches/pipeline.py jobs|cone|card|memory|large FOLDER [--backray PATH] [--device NAME]

jobs    each kind of job on a u16 scan of --side 2048 cubed, beside a plain parallel read and write
        of the first job's bytes. It needs hdf5plugin, and room for four times the scan and more
cone    the direct and the hierarchical method, and a region by each on the CPU
card    jobs with all of an NVIDIA card, and with all but 4 GB of it taken. It needs CuPy
memory  scans of one and ten times the rows, the larger over ten times the budget
large   a scan and a TIFF stack over 4 GiB, read back by tifffile
"""

import argparse
import ctypes
import os
import shutil
import struct
import subprocess
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tifffile


class Command:
    def __init__(self, program: str, device: str, side: int) -> None:
        self.program, self.device, self.side = program, device, side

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
        options = ("--device", self.device, "--overwrite", *options)
        return self.run("recon", scan, "-o", output, *options)


def resident(pid: int) -> float:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0.0
    sizes = (int(line.split()[1]) for line in lines if line.startswith(("VmHWM", "VmRSS")))
    return max(sizes, default=0) * 1024 / 1e6


def remove(output: Path) -> None:
    """Removes a volume on every core, since one takes seconds."""
    if output.is_file():
        return output.unlink()
    with ThreadPoolExecutor() as pool:
        list(pool.map(Path.unlink, [path for path in output.rglob("*") if path.is_file()]))
    shutil.rmtree(output)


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


def gzip(frame: Any) -> bytes:
    return zlib.compress(frame, 1)


def bitshuffle(frame: Any) -> bytes:
    """A chunk as the HDF5 filter writes it. h5py would make them all on one core."""
    import hdf5plugin

    library = ctypes.CDLL(str(Path(hdf5plugin.PLUGIN_PATH, "libh5bshuf.so")))
    out, block = np.empty(2 * frame.nbytes, "u1"), 4096
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (frame, out))
    size = library.bshuf_compress_lz4(*pointers, *map(ctypes.c_size_t, (frame.size, 2, block)))
    return struct.pack(">QI", frame.nbytes, 2 * block) + out[:size].tobytes()


def compress(scan: Path, packed: Path, encode: Callable[[Any], bytes] = gzip) -> None:
    """Copies a scan with one compressed chunk for each frame."""
    import hdf5plugin

    with h5py.File(scan) as source, h5py.File(packed, "w") as target:
        for name in ("data_white", "data_dark", "theta"):
            source.copy(f"exchange/{name}", target, f"exchange/{name}")
        data = source["exchange/data"]
        frames = np.memmap(scan, data.dtype, "r", data.id.get_offset(), data.shape)
        codec = "gzip" if encode is gzip else hdf5plugin.Bitshuffle()
        layout = {"shape": data.shape, "dtype": data.dtype, "chunks": (1, *data.shape[1:])}
        copy = target.create_dataset("exchange/data", compression=codec, **layout)
        with ThreadPoolExecutor() as pool:
            for index, chunk in enumerate(pool.map(encode, frames)):
                copy.id.write_direct_chunk((index, 0, 0), chunk)


def jobs(command: Command, folder: Path) -> None:
    scan, packed, side = folder / "scan.h5", folder / "packed.h5", command.side
    command.simulate(scan, side, side, side, "--noise", "--stripes", "--zingers")
    copies = []
    for _ in range(3):
        copies.append(plain_copy(scan, folder / "slices", side, 4 * side * side))
        remove(folder / "slices")
    print(f"plain read and write: {', '.join(f'{each:.2f}' for each in copies)} s", flush=True)

    def job(name: str, source: Path, output: str, *options: object) -> None:
        # A first run compiles the shaders, as any earlier job on the machine would have.
        if source == scan:
            rows = () if "--paganin" in options else ("--rows", "0:128")
            command.recon(source, folder / output, *options, *rows, "--quiet")
            remove(folder / output)
        seconds, peak = command.recon(source, folder / output, *options, "--quiet")
        print(f"| {name} | {seconds:.2f} | {seconds / min(copies):.1f} | {peak:.0f} |", flush=True)
        remove(folder / output)

    print("| job | seconds | over the plain copy | peak MB |\n| --- | --- | --- | --- |")
    fourier = ("--method", "fourier")
    job("to f32 TIFFs", scan, "slices", *fourier)
    job("--method direct", scan, "slices")
    corrections = ("--rings --zingers", "--paganin 100", "--denoise", "--beam-hardening auto")
    for options in ("--dtype u16", *corrections):
        job(options, scan, "slices", *fourier, *options.split())
    for ending in ("zarr", "h5", "npy", "tif", "nii", "nrrd", "mha", "vgi", "dcm", "png"):
        job(f"to .{ending}", scan, f"volume.{ending}", *fourier)
    for encode in (gzip, bitshuffle):
        compress(scan, packed, encode)
        share = packed.stat().st_size / scan.stat().st_size
        job(f"from {encode.__name__}, at {share:.0%} of the size", packed, "slices", *fourier)
        packed.unlink()


def cone(command: Command, folder: Path) -> None:
    scan, output, side = folder / "scan.h5", folder / "slices", command.side
    beam = ("--source-to-axis", f"{3 * side}mm", "--pixel-size", "1mm")
    command.simulate(scan, side, side, side, "--full-turn", *beam)
    middles = []

    def job(name: str, *options: str) -> None:
        line = [command.program, "recon", str(scan), "-o", str(output), *beam, *options]
        start = time.perf_counter()
        said = subprocess.run([*line, "-v"], check=True, capture_output=True, text=True).stderr
        summing = next(row for row in said.splitlines() if row.startswith("  backproject"))
        print(f"| {name} | {time.perf_counter() - start:.2f} s | {summing} |", flush=True)

    for method in ("direct", "hierarchical"):
        for name in (f"{method}, while its shaders compile", method):
            job(name, "--method", method, "--device", command.device)
            middles.append(tifffile.imread(output / f"slice_{side // 3:05}.tif"))
            remove(output)
        rows, roi = f"{side // 2}:{9 * side // 16}", f"{side // 8}:{5 * side // 8}"
        region = ("--rows", rows, "--roi", f"{roi},{3 * side // 16}:{side // 4}")
        job(f"{method}, a region on the CPU", "--method", method, "--device", "cpu", *region)
        remove(output)
    difference = np.linalg.norm(middles[-1] - middles[0]) / np.linalg.norm(middles[0])
    print(f"a slice differs by {difference:.2%}")


def card(command: Command, folder: Path) -> None:
    import cupy

    scan, output, side = folder / "scan.h5", folder / "volume.npy", command.side
    command.simulate(scan, side, side, side, "--full-turn", "--noise")
    # What the frames show changes neither the time nor the memory.
    given = ("--as-given", "--center", (side - 1) / 2, "--direction", "forward", "--quiet")
    beam = ("--source-to-axis", f"{3 * side}mm", "--pixel-size", "1mm")
    solver = ("--method", "cgls", "--iterations", 10)
    work = {
        "parallel": (),
        "cone": beam,
        "CGLS, parallel": (*solver, "--rows", f"{side // 2}:{side // 2 + side // 16}"),
        "CGLS, cone": (*solver, *beam, "--bin", 8),
        "CGLS, larger cone": (*solver, *beam, "--bin", 4),
    }

    def job(options: tuple[object, ...]) -> tuple[float, list[int], Any]:
        seconds, _ = command.recon(scan, output, *given, *options)
        volume = np.load(output, "r")
        with ThreadPoolExecutor() as pool:
            result = seconds, list(pool.map(zlib.crc32, volume)), volume[len(volume) // 2].copy()
        output.unlink()
        return result

    print("| job | whole card | 4 GB | bits |")
    for name, options in work.items():
        # A first run compiles the shaders, as any earlier job on the machine would have.
        job((*options, "--iterations", 1) if "cgls" in options else (*options, "--rows", "0:128"))
        whole = job(options)
        taken = cupy.cuda.runtime.malloc(cupy.cuda.runtime.memGetInfo()[0] - 4 * 10**9)
        small = job(options)
        cupy.cuda.runtime.free(taken)
        error = np.linalg.norm(small[2] - whole[2]) / np.linalg.norm(whole[2])
        bits = "the same" if small[1] == whole[1] else f"differ, a slice by {error:.0e}"
        print(f"| {name} | {whole[0]:.1f} s | {small[0]:.1f} s | {bits} |", flush=True)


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
    benchmarks = {"jobs": jobs, "cone": cone, "card": card, "memory": memory, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backray", default="target/release/backray")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--side", type=int, default=2048)
    arguments = parser.parse_args()
    folder = arguments.folder / f"backray-bench-{os.getpid()}"
    folder.mkdir()
    try:
        command = Command(arguments.backray, arguments.device, arguments.side)
        benchmarks[arguments.benchmark](command, folder)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
