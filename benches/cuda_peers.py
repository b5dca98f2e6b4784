"""The CUDA tools that backray is measured against. Figures are seconds per slice or call."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import cupy as cp
import numpy as np

SIZE = 2048
VOLUME_SLICES = 256
ANGLES = np.linspace(0, np.pi, SIZE, endpoint=False, dtype=np.float32)


def timed(work: Callable[[], object], warm_up: float = 0.3, samples: int = 5) -> float:
    """The median seconds of one call, timed as `backray bench` times: warm, then in batches."""

    def sample(repeats: int) -> float:
        cp.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        cp.cuda.Device().synchronize()
        return (time.perf_counter() - start) / repeats

    sample(1)
    once = sample(1)
    sample(max(1, int(warm_up / once)))
    return median(sample(max(1, int(0.03 / once))) for _ in range(samples))


def noise(*shape: int) -> Any:
    return cp.random.random(shape, dtype=cp.float32) - 0.5


def nabu() -> dict[str, float]:
    from nabu.reconstruction.fbp import Backprojector

    projector = Backprojector((SIZE, SIZE), angles=ANGLES, extra_options={"centered_axis": True})
    sinogram, image = noise(SIZE, SIZE), cp.empty((SIZE, SIZE), cp.float32)
    sinograms = noise(VOLUME_SLICES, SIZE, SIZE).get()
    volume = np.ones_like(sinograms)

    def host_to_host() -> None:
        for one, out in zip(sinograms, volume, strict=True):
            projector.fbp(one, output=out)

    return {
        "nabu host": min(timed_once(host_to_host) for _ in range(2)) / VOLUME_SLICES,
        "nabu": timed(lambda: projector.backproj(sinogram, output=image)),
    }


def timed_once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def tomobar() -> dict[str, float]:
    from tomobar.methodsDIR_CuPy import RecToolsDIRCuPy

    slab = 32
    tools = RecToolsDIRCuPy(SIZE, 0, slab, 0.0, ANGLES, SIZE, projector="fourier")
    fastest = {"min_mem_usage_filter": False, "min_mem_usage_ifft2": False, "chunk_count": 1}
    resident = noise(slab, SIZE, SIZE)
    sinograms = noise(VOLUME_SLICES, SIZE, SIZE).get()
    volume = np.ones_like(sinograms)

    def reconstruct(data: Any) -> Any:
        return tools.FOURIER_INV(data, filter_type="ramp", **fastest)

    def host_to_host() -> None:
        for first in range(0, VOLUME_SLICES, slab):
            result = reconstruct(cp.asarray(sinograms[first : first + slab]))
            result.get(out=volume[first : first + slab])

    return {
        "ToMoBAR": timed(lambda: reconstruct(resident), samples=3) / slab,
        "ToMoBAR host": min(timed_once(host_to_host) for _ in range(2)) / VOLUME_SLICES,
    }


def cufft(rows: int, columns: int) -> float:
    from cupy.cuda import cufft as library
    from cupyx.scipy.fft import get_fft_plan

    batch = 8 * SIZE * SIZE // (rows * columns)
    data = noise(batch, rows, 2 * columns).view(cp.complex64)
    out = cp.empty_like(data)
    if rows == 1:
        plan = library.Plan1d(columns, library.CUFFT_C2C, batch)
    else:
        plan = get_fft_plan(data, axes=(1, 2))
    return timed(lambda: plan.fft(data, out, library.CUFFT_FORWARD))


def three_step_filter() -> float:
    """cuFFT forward, multiplication, cuFFT back, on 16 sinograms that are padded already."""
    from cupy.cuda import cufft as library

    slices, padded = 16, 2 * SIZE
    rows, out = noise(slices * SIZE, padded), noise(slices * SIZE, padded)
    spectra = cp.empty((slices * SIZE, padded // 2 + 1), cp.complex64)
    ramp = cp.fft.rfftfreq(padded).astype(cp.float32)
    forward = library.Plan1d(padded, library.CUFFT_R2C, slices * SIZE)
    inverse = library.Plan1d(padded, library.CUFFT_C2R, slices * SIZE)

    def work() -> None:
        forward.fft(rows, spectra, library.CUFFT_FORWARD)
        cp.multiply(spectra, ramp, out=spectra)
        inverse.fft(spectra, out, library.CUFFT_INVERSE)

    return timed(work) / slices


def geam(rows: int, columns: int) -> float:
    from cupy_backends.cuda.libs import cublas

    source, out = noise(rows, columns), noise(columns, rows)
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    handle = cp.cuda.device.get_cublas_handle()

    def work() -> None:
        # cuBLAS is column-major: the source is `columns` by `rows`.
        read = (one.ctypes.data, source.data.ptr, columns)
        unread = (zero.ctypes.data, out.data.ptr, rows)
        ops = (cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N)
        cublas.sgeam(handle, *ops, rows, columns, *read, *unread, out.data.ptr, rows)

    seconds = timed(work)
    if not cp.array_equal(out, source.T):
        raise RuntimeError("geam did not transpose")
    return seconds


def kernels() -> dict[str, float]:
    lengths = (256, 512, 1024, 2048, 4096, 3000, 4099, 16384, 65536, 1 << 20)
    return {
        **{f"cuFFT {length}": cufft(1, length) for length in lengths},
        "cuFFT 4096x4096": cufft(4096, 4096),
        "cuFFT filter": three_step_filter(),
        "geam 8192x8192": geam(8192, 8192),
        "geam 8191x4097": geam(8191, 4097),
    }
