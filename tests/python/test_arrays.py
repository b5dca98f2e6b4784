"""The Python package on arrays."""

import inspect
import os
import re
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.transform

import backray
from support import (
    BINARY,
    COUNTS,
    DARKS,
    DEGREES,
    EXPECTED,
    FLATS,
    attenuation,
    check,
    command,
    discs,
    error,
    exchange,
)

THETA = np.radians(DEGREES)
on_both = pytest.mark.parametrize("device", ["cpu", "gpu"])


def script(text):
    prelude = "import os, signal, threading, time, numpy as np, backray\n"
    prelude += "theta = np.linspace(0, np.pi, 1500, endpoint=False)\n"
    line = [sys.executable, "-c", prelude + textwrap.dedent(text)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@on_both
def test_odd_arrays_give_the_same_slices(device):
    data = attenuation()
    strided = np.repeat(data, 2, axis=2)[:, :, ::2]
    unaligned = np.frombuffer(b"\0" + data.astype("f4").tobytes(), "f4", offset=1).reshape(
        data.shape
    )
    for array in (
        data,
        np.asfortranarray(data),
        data.astype(">f4"),
        strided,
        unaligned,
        data.tolist(),
    ):
        before = np.array(array)
        check(backray.fbp(array, THETA, device=device))
        assert np.array_equal(array, before)
    check(backray.fbp(data[::-1, 1], THETA[::-1], np.float32(19.5), device=device), EXPECTED[1])


@on_both
def test_a_reconstructor_is_reused_and_shared_by_threads(device):
    reconstructor, data = backray.Reconstructor(40, THETA, device=device), attenuation()
    out = np.empty(EXPECTED.shape, "f4")
    assert reconstructor(data, out=out) is out
    check(out)
    with ThreadPoolExecutor(8) as pool:
        check(np.array(list(pool.map(reconstructor, data.swapaxes(0, 1)))))
        for slices in pool.map(lambda _: backray.fbp(data, THETA, device=device), range(8)):
            check(slices)


def test_errors_are_ordinary_exceptions():
    data = attenuation().astype("f4")
    for cause, arguments, options in [
        ("35 angles for 36", (data, THETA[1:]), {}),
        ("degrees", (data, DEGREES), {}),
        ("angles, rows, columns", (data[0, 0], THETA), {}),
        ("shepp-logan", (data, THETA), {"filter": "sharp"}),
        ("finite", (data, THETA, np.nan), {}),
        ("out must", (data, THETA), {"out": np.empty((5, 40, 40))}),
        ("out must", (data, THETA), {"out": np.empty((5, 40, 40), "f4", order="F")}),
    ]:
        with pytest.raises(ValueError, match=cause):
            backray.fbp(*arguments, device="cpu", **options)
    with pytest.raises(TypeError):
        backray.fbp(data + 0j, THETA)
    with pytest.raises(RuntimeError, match="toaster"):
        backray.fbp(data, THETA, device="toaster")
    with pytest.raises(FileNotFoundError):
        backray.read("nothing.h5")
    with pytest.raises(ValueError, match="blank"):
        backray.find_center(np.zeros((36, 40)), THETA)


def test_notices_and_progress():
    data, seen = attenuation(), []
    data[3, 1, 7] = np.nan
    with pytest.warns(backray.Notice, match="1 bad pixel") as caught:
        backray.fbp(data, THETA, device="cpu", progress=lambda *report: seen.append(report))
    assert caught[0].filename == __file__
    assert seen[-1] == ("reconstructing", 5, 5)


def test_degrees_that_are_too_odd_to_refuse_get_a_notice():
    with pytest.warns(backray.Notice, match="is it in degrees"):
        backray.Reconstructor(40, np.linspace(-50.3, 61.2, 300), device="cpu")


def test_a_half_acquisitions_region_is_the_commands():
    theta = np.radians(np.arange(120) * 3.0)
    data = discs(40, theta, [(5, 9, 18, 0.01)], 6.5).astype("f4")
    np.save("scan.npy", data)
    options = {"center": 6.5, "half_acquisition": True, "device": "cpu"}
    whole, roi = backray.fbp(data, theta, **options), ((10, 60), (5, 30))
    check(backray.fbp(data, theta, roi=roi, **options), whole[5:30, 10:60])
    check(backray.fbp(data, theta, size=40, mask=False, **options), whole[13:53, 13:53])
    backray.recon(
        "scan.npy", "out.npy", angles="0:360", input_kind="attenuation", roi=roi, **options
    )
    check(np.load("out.npy")[0], whole[5:30, 10:60])


def test_files():
    scan = backray.read(exchange(), rows=(1, 4))
    assert np.array_equal(scan.projections, COUNTS[:, 1:4])
    assert np.array_equal(scan.darks, DARKS[:, 1:4])
    assert np.allclose(scan.theta, THETA)
    assert backray.info("scan.h5")["shape"] == [36, 5, 40]
    options = {"center": 19.5, "rows": slice(2, None), "memory": 2**30, "device": "cpu"}
    assert backray.recon("scan.h5", "out.npy", pixel_size=1e-6, **options).shape == (3, 40, 40)
    check(np.load("out.npy"), EXPECTED[2:])
    with pytest.raises(FileExistsError):
        backray.recon("scan.h5", "out.npy", **options)
    with pytest.raises(TypeError, match="colour"):
        backray.recon("scan.h5", "other.npy", colour=False, **options)
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command("recon", "--help").stdout, re.M))
    flags -= {"output", "device", "quiet", "verbose", "help"}
    assert {flag.replace("-", "_") for flag in flags} | {"mask"} == backray._settings.OPTIONS
    assert backray.adapters()[0]["kernels"]


@on_both
def test_corrections(device):
    check(backray.normalize(COUNTS, FLATS, DARKS, device=device), attenuation())
    radians = np.radians(np.arange(180))
    clean = discs(128, radians, [(5, 9, 40, 0.01)], 61.2)
    assert backray.find_center(clean, radians) == pytest.approx(61.2, abs=0.25)
    spoilt = clean + 0.1 * (np.arange(128) == 70)
    assert error(backray.remove_rings(spoilt, device=device), clean) < 0.2 * error(spoilt, clean)
    spoilt = clean - 2.0 * (np.arange(clean.size) == 700).reshape(clean.shape)
    assert error(backray.remove_zingers(spoilt, device=device), clean) < 1e-3
    with pytest.warns(backray.Notice):
        assert (
            error(backray.fill_bad_pixels(np.ma.masked_less(spoilt, -1), device=device), clean)
            < 1e-3
        )


@on_both
def test_paganin_is_the_published_formula(device):
    """Equation 10 of Paganin et al. (2002), with the attenuation coefficient and δ apart."""
    depth = np.random.default_rng(0).uniform(0.2, 1, (2, 96, 120))
    delta, beta, wavelength, distance, pixel = 2e-7, 1e-9, 1.23984198e-9 / 25, 0.02, 1.5e-6
    k = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(n, pixel) for n in depth.shape[1:]), indexing="ij")
    mu = 4 * np.pi * beta / wavelength
    spectrum = mu * np.fft.fft2(np.exp(-depth)) / (distance * delta * (k[0] ** 2 + k[1] ** 2) + mu)
    expected = -np.log(np.fft.ifft2(spectrum).real)
    found = backray.paganin(
        depth, delta / beta, energy=25, distance=distance, pixel_size=pixel, device=device
    )
    assert np.abs(found / expected - 1)[:, 25:-25, 25:-25].max() < 1e-3


@on_both
def test_kernels(device, monkeypatch):
    monkeypatch.setattr(backray._kernels, "_PART_BYTES", 40_000)
    data = np.random.default_rng(0).normal(size=(3, 35, 67, 2)).view("c16")[..., 0]
    # From the definitions, since NumPy itself does the work on the CPU.
    down, across = (np.exp(-2j * np.pi * np.outer(*[np.arange(n)] * 2) / n) for n in (35, 67))
    assert error(backray.fft(data, device=device), data @ across) < 1e-6
    inverse = down.conj() @ data.real @ across.conj() / (35 * 67)
    assert error(backray.fft(data.real, inverse=True, dims=2, device=device), inverse) < 1e-6
    for array in (data, data.real, data.real.astype("f2"), np.arange(6, dtype=">i4").reshape(2, 3)):
        columns = [array[..., column] for column in range(array.shape[-1])]
        assert np.array_equal(backray.transpose(array, device=device), np.stack(columns, -2))


@on_both
@pytest.mark.parametrize("width", [64, 77])
@pytest.mark.parametrize(
    "options",
    [
        *(
            {"filter_name": name}
            for name in ("ramp", "shepp-logan", "cosine", "hamming", "hann", None)
        ),
        {"circle": False},
        {"circle": False, "output_size": 100},
        {"output_size": 140},
        {"output_size": 31, "theta": np.linspace(-20, 100, 50) ** 2 / 77},
    ],
)
def test_iradon_is_scikit_images(device, width, options):
    image = np.random.default_rng(0).uniform(size=(width, 50))
    found, expected = (
        backray.iradon(image, **options, device=device),
        skimage.transform.iradon(image, **options),
    )
    assert found.dtype == expected.dtype
    assert error(found, expected) < 1e-4


def test_iradons_signature_types_and_refusals():
    ours, theirs = (
        list(inspect.signature(f).parameters.values())
        for f in (backray.iradon, skimage.transform.iradon)
    )
    assert [(p.name, p.default) for p in ours[:-1]] == [(p.name, p.default) for p in theirs]
    for image in (COUNTS[:, 0].T, COUNTS[:, 0].T.astype("f4")):
        found, expected = (
            f(image, preserve_range=False) for f in (backray.iradon, skimage.transform.iradon)
        )
        assert found.dtype == expected.dtype
        assert error(found, expected) < 1e-4
    with pytest.raises(ValueError, match="cubic"):
        backray.iradon(image, interpolation="cubic")


def test_our_own_filter_agrees_with_scikit_image():
    sinogram = np.random.default_rng(0).uniform(size=(36, 65))
    found = backray.fbp(sinogram, THETA, pad="zero", size=45, mask=False, device="gpu")
    assert error(found, skimage.transform.iradon(sinogram.T, circle=False)) < 1e-5


def test_messages_name_keywords():
    backray.recon(exchange(), "out.npy", center=19.5, device="cpu")
    with pytest.raises(FileExistsError, match="pass overwrite=True"):
        backray.recon("scan.h5", "out.npy", device="cpu")
    with pytest.raises(ValueError, match='units="cm" needs pixel_size,'):
        backray.recon("scan.h5", "other.npy", units="cm", device="cpu")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_every_call_shares_one_pool(monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", "3")
    exchange()
    assert (
        script("""
        before = set(os.listdir("/proc/self/task"))
        scan = backray.read("scan.h5", bin=2)
        data = backray.normalize(scan.projections, scan.flats, scan.darks, device="cpu")
        backray.fbp(data, scan.theta, "auto", rings=True, device="cpu")
        backray.recon("scan.h5", "out.zarr", dtype="u8", preview="out.png", device="cpu")
        time.sleep(0.2)
        for thread in set(os.listdir("/proc/self/task")) - before:
            print(open(f"/proc/self/task/{thread}/comm").read()[:7])
    """)
        == ["backray"] * 3
    )


def test_the_gil_is_released():
    entered, beside = threading.Event(), threading.Event()
    waiter = threading.Thread(target=lambda: (entered.wait(), beside.set()))
    waiter.start()
    interval = sys.getswitchinterval()
    # No thread is made to give way, so the other runs only if the call lets go.
    sys.setswitchinterval(1000)
    try:
        reconstructor, data = (
            backray.Reconstructor(512, THETA, device="cpu"),
            np.ones((36, 64, 512), "f4"),
        )
        entered.set()
        reconstructor(data)
        assert beside.is_set()
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@on_both
def test_ctrl_c(device):
    assert script(f"""
        # A job that a shell runs in the background starts with the signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reports = []
        def interrupt(*report):
            reports.append(report)
            os.kill(os.getpid(), signal.SIGINT)
        try:
            data = np.ones((1500, 256, 256), "f4")
            backray.fbp(data, theta, device="{device}", progress=interrupt)
        except KeyboardInterrupt:
            print(reports[-1][1] < 256, backray.fbp(data[:, 0, :8], theta, device="{device}").size)
    """) == ["True", "64"]


def test_exit_while_a_thread_computes():
    assert script("""
        started, data = threading.Event(), np.ones((1500, 64, 256), "f4")
        work = lambda: backray.fbp(data, theta, device="gpu", progress=lambda *_: started.set())
        threading.Thread(target=work, daemon=True).start()
        print(started.wait())
    """) == ["True"]


@pytest.mark.skipif(sys.platform != "linux", reason="fork is Linux's default only")
def test_fork_after_use():
    assert script("""
        data = np.ones((1500, 8))
        kept = backray.Reconstructor(8, theta, device="gpu")
        expected = kept(data) + 0 * backray.fbp(data, theta, device="cpu")
        if os.fork() == 0:
            for call in (lambda: kept(data), lambda: backray.fbp(data, theta, device="gpu")):
                try:
                    call()
                except RuntimeError as error:
                    print("spawn" in str(error))
            print(np.allclose(backray.fbp(data, theta), expected, atol=1e-5))
        else:
            print(os.wait()[1], np.array_equal(kept(data), expected))
    """) == ["True", "True", "True", "0", "True"]


@pytest.mark.skipif(sys.platform != "linux", reason="fork is Linux's default only")
def test_fork_while_another_thread_is_inside():
    script = """if True:
        import os, threading, backray, numpy as np
        data, inside, forked = np.ones((400, 64, 256), "f4"), threading.Event(), threading.Event()
        reconstructor = backray.Reconstructor(256, np.arange(400) / 128, device="cpu")
        hold = lambda *_: (inside.set(), forked.wait())
        threading.Thread(target=reconstructor, args=[data], kwargs={"progress": hold}).start()
        inside.wait()
        if os.fork() == 0:
            try:
                reconstructor(data)
            except RuntimeError as error:
                os._exit(7 * ("forked" in str(error)))
            os._exit(0)
        forked.set()
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=100)


def test_corrections_say_what_they_expect():
    depth = np.tile(np.hanning(40), (30, 6, 1))
    optics = {"energy": 20, "distance": 0.1, "pixel_size": 1e-6, "device": "cpu"}
    with pytest.raises(ValueError, match="normalize"):
        backray.remove_zingers((900 * np.exp(-9 * depth)).astype("u2"), device="cpu")
    with pytest.warns(backray.Notice, match="transmission"):
        backray.remove_zingers(np.exp(-depth), device="cpu")
    with pytest.raises(ValueError, match="normalize"):
        backray.paganin(900 * np.exp(-depth), 100, **optics)
    with pytest.raises(ValueError, match=r"array\[None\]"):
        backray.paganin(depth[0], 100, **optics)


def test_a_list_of_masked_arrays():
    rows = [[np.ma.masked_equal([1, 2, 99, 4], 99)] * 2] * 3
    with pytest.warns(backray.Notice, match="6 bad pixels"):
        assert np.array_equal(backray.fill_bad_pixels(rows, device="cpu")[2, 1], [1, 2, 3, 4])


@pytest.mark.skipif(sys.platform != "linux", reason="the noise is Mesa's")
def test_drivers_are_quiet_with_no_display():
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    script = "import backray, numpy; backray.adapters(); backray.fft(numpy.ones(8), device='gpu')"
    for line in ([sys.executable, "-c", script], [BINARY, "adapters"]):
        said = subprocess.run(line, env=environment, capture_output=True, check=True).stderr
        assert [text for text in said.splitlines() if b"no GPU was found" not in text] == []
