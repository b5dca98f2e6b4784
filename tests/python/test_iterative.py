"""The iterative methods, from files."""

import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from skimage.filters import threshold_otsu
from skimage.io import imread

import backray
from support import BINARY, DEGREES, attenuation, command, discs, error, exchange, recon, refused

THETA = np.radians(DEGREES)
CONE = ("--source-to-axis", "80mm", "--pixel-size", "1mm", "--direction", "forward")
PLAIN = ("--input-kind", "attenuation", "--angles", "0:180")


def saved(values):
    np.save("scan.npy", np.asarray(values, np.float32))
    return "scan.npy"


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("method", "flags", "keywords", "pair"),
    [
        ("sirt", ["--nonnegative"], {"nonnegative": True}, {}),
        ("cgls", ["--projector", "fourier"], {}, {"method": "fourier"}),
        (
            "tv",
            ["--tv-weight", 3, *CONE],
            {"tv_weight": 3, "counts": True},
            {"source_to_axis": 80, "pixel_size": 1},
        ),
    ],
)
def test_files_give_what_arrays_do(method, flags, keywords, pair, device):
    found = recon(exchange(), "--method", method, "--iterations", 4, *flags, device=device)
    A = backray.Projector((5, 40), THETA, mask=True, device="cpu", **pair)
    assert error(found, getattr(backray, method)(A, attenuation(), 4, **keywords)) < 1e-3


def test_corrections_come_first_and_a_region_only_crops():
    y = attenuation().astype(np.float32)
    y[7, 2, 20] -= 3
    phase = ("--paganin", 50, "--energy", "20keV", "--distance", "0.01m", "--pixel-size", "2um")
    flags = ("--zingers", "--rings", *phase, "--units", "cm", "--roi", "3:20,10:39")
    found = recon(saved(y), *PLAIN, "--method", "sirt", "--iterations", 4, *flags)
    optics = {"energy": 20, "distance": 0.01, "pixel_size": 2e-6, "device": "cpu"}
    y = backray.paganin(backray.remove_zingers(y, device="cpu"), 50, **optics)
    y = backray.remove_rings(y, device="cpu")
    whole = backray.sirt(backray.Projector((5, 40), THETA, mask=True, device="cpu"), y, 4)
    assert error(found, whole[:, 10:39, 3:20] * 0.01 / 2e-6) < 1e-3


@pytest.mark.parametrize("method", ["sirt", "cgls"])
def test_a_slice_does_not_depend_on_the_cut(method):
    # Only some rows are wider than the view.
    scan = saved(
        np.stack([discs(40, THETA, [(0, 1, 9 + row % 4 * 6, 0.02)]) for row in range(21)], 1)
    )
    job = (scan, *PLAIN, "--method", method, "--iterations", 10)
    whole = recon(*job)
    assert np.array_equal(recon(*job, "--rows", "3:6"), whole[3:6])
    assert whole[3, 20, 1] == pytest.approx(whole[3, 20, 20], 0.25)
    for shard in ("1/2", "0/2"):
        recon(*job, "--shard", shard, output="slices")
    assert np.array_equal(
        [tifffile.imread(path) for path in sorted(Path("slices").glob("*.tif"))], whole
    )


def test_a_half_acquisition_gives_the_wide_slice():
    turn = np.radians(np.arange(0, 360, 4))
    scan = saved(discs(30, turn, [(2, 0, 18, 0.02)], 5.0)[:, None])
    job = ("--input-kind", "attenuation", "--angles", "0:360", "--center", 5, "--half-acquisition")
    command("recon", scan, *job, "--method", "cgls", "--device", "cpu", "-o", "out.npy")
    (found,) = np.load("out.npy")
    assert found.shape == (49, 49)
    assert found[24, 12:41] == pytest.approx(0.02, 0.15)


def test_some_rows_of_a_cone_model_all_that_their_rays_cross():
    A = backray.Projector((24, 40), THETA, source_to_axis=80, pixel_size=1, device="cpu")
    z, y, x = np.indices(A.domain)
    ball = 0.02 * (np.hypot(np.hypot(x - 20, y - 18), 1.4 * (z - 12)) < 13)
    job = (saved(A(ball)), *PLAIN, *CONE, "--method", "sirt", "--iterations", 20)
    assert error(recon(*job, "--rows", "14:17"), recon(*job)[14:17]) < 0.03


def test_integers_take_their_range_from_the_solution():
    scan = saved(np.stack([discs(40, THETA, [(0, 1, 4 + row / 2, 0.02)]) for row in range(20)], 1))
    for method in ("sirt", "tv"):
        job = (scan, *PLAIN, "--method", method, "--iterations", 5)
        assert (
            np.corrcoef(recon(*job, "--dtype", "u16").ravel(), recon(*job).ravel())[0, 1] > 0.9999
        )


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_memory_that_a_refusal_names_is_enough(device):
    command("simulate", "-o", "scan.h5", "--width", 128, "--rows", 64, "--angles", 12)
    job = (
        "--method",
        "tv",
        "--iterations",
        1,
        "--center",
        63.5,
        "--source-to-axis",
        "1m",
        "--pixel-size",
        "2mm",
        "--direction",
        "forward",
    )
    line = ("recon", "scan.h5", "-o", "out.npy", "--device", device, *job, "--memory")
    refusal = command(*line, "8MiB", status=2).stderr
    assert "--bin" in refusal
    assert "--rows" in refusal
    command(*line, re.search(r"at least (\d+) MiB", refusal)[1] + "MiB")


def test_what_cannot_be_done_is_named():
    for flags, cause in [
        (("--iterations", 5), "--iterations needs --method sirt"),
        (("--method", "sirt", "--tv-weight", 2), "--method tv"),
        (("--method", "cgls", "--nonnegative"), "--nonnegative"),
        (("--method", "sirt", "--iterations", 0), "--iterations"),
        (("--method", "sirt", "--projector", "fourier", *CONE), "--projector direct"),
    ]:
        assert cause in refused(exchange(), *flags, status=2)
    done = command("recon", "scan.h5", "-o", "out", "--method", "tv", "--shard", "0/2", status=2)
    assert "--shard cannot" in done.stderr


def test_ctrl_c_is_prompt_and_a_resumed_run_is_the_same():
    job = ("--method", "tv", "--center", 19.5, "--device", "cpu", "--verbose")
    endless = [
        BINARY,
        "recon",
        exchange(),
        "-o",
        "endless",
        "--iterations",
        "1000000",
        "--method",
        "sirt",
        *map(str, job[2:]),
    ]
    with subprocess.Popen(endless, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=10)[1]

    command("recon", "scan.h5", "-o", "slices", "--iterations", 5, *job)
    lost = Path("slices/slice_00002.tif")
    before = tifffile.imread(lost)
    lost.unlink()
    command("recon", "scan.h5", "-o", "slices", "--iterations", 5, *job, "--resume")
    assert np.array_equal(tifffile.imread(lost), before)


def test_a_measured_wedge_predicts_its_other_views(scans):
    folder = scans / "htc2022"
    y, theta = np.load(folder / "sinogram.npy"), np.radians(np.loadtxt(folder / "angles.txt"))
    # Binned by four, to be quick.
    y, pixel = y.reshape(121, 140, 4).mean(2), 0.8e-3 * 410.66 / 553.74
    beam = {"source_to_axis": 0.41066, "pixel_size": pixel, "device": "cpu"}
    given = np.arange(121) % 4 == 0
    A = backray.Projector((1, 140), theta[given], mask=True, **beam)
    found = backray.tv(A, y[given], 100, nonnegative=True, progress=False)
    assert error(backray.Projector((1, 140), theta[~given], **beam)(found), y[~given]) < 0.02

    truth = np.atleast_3d(imread(folder / "htc2022_ta_full_recon_fbp_seg.png"))[2::4, 2::4, 0] > 0
    with pytest.warns(backray.Notice, match="wedge"):
        slices = [x[6:-6, 6:-6] for x in (found, backray.fbp(y[given], theta[given], **beam))]
    ours, plain = (
        np.corrcoef(np.ravel(x > threshold_otsu(x)), truth.ravel())[0, 1] for x in slices
    )
    assert ours > plain + 0.05


@pytest.mark.parametrize(
    ("method", "beam"), [("tv", ()), ("tv", CONE), ("sirt", CONE), ("cgls", CONE)]
)
def test_rows_of_a_coupled_solver_are_those_of_the_whole(method, beam):
    heights = np.linspace(-1, 1, 48)
    rows = [discs(40, 2 * THETA, [(5 * z, 2, 13 - 6 * z * z, 0.02)]) for z in heights]
    lines = np.stack(rows, 1) + np.random.default_rng(0).normal(0, 0.01, (36, 48, 40))
    options = ("--input-kind", "attenuation", "--angles", "0:360", "--method", method, *beam)
    whole = recon(saved(lines), *options)
    assert error(recon("scan.npy", *options, "--rows", "30:34"), whole[30:34]) < 0.01
