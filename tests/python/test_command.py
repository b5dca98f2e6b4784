import json
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from skimage.io import imread

from support import DEGREES, check, command, discs, error, exchange, recon, refusal, refused

NO_DRIVER = {**os.environ, "WGPU_BACKEND": "noop"}


def test_the_demo_needs_no_driver():
    done = command("demo", env=NO_DRIVER)
    assert "CPU" in done.stderr
    assert float(done.stdout.split("truth: ")[1].split("%")[0]) < 6
    assert len(list(Path("demo/slices").glob("*.tif"))) == 160
    assert imread("demo/preview.png").std() > 30
    Path("demo/.backray-demo").unlink()
    assert "--overwrite" in refusal("demo")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--filter", "sharp"), "shepp-logan"),
        (("--rows", "3:9"), "0:5"),
        (("--rows", "3"), "A:B"),
        (("--roi", "0:50,0:9"), "--roi"),
        (("--bin", "0"), "--bin"),
        (("--center", "nan"), "finite"),
        (("--memory", "12"), "unit"),
        (("--pixel-size", "1.3"), "unit"),
        (("--shard", "2/2"), "from 0"),
        (("--shard", "0/2"), "folder"),
        (("--paganin=-3",), "positive"),
        (("--ring-strength", "1e9"), "strength"),
        (("--method", "fourier", "--interpolation", "nearest"), "linear"),
        (("--centre", "3"), "--center"),
        (("--memory", "1KiB", "--center", "19.5"), "MiB"),
    ],
)
def test_wrong_usage_is_one_line(options, cause):
    assert cause in refused(exchange(), *options, status=2)


def test_what_a_scan_lacks_is_named():
    assert "nothing.h5" in refused("nothing.h5")
    assert "--energy and --distance and --pixel-size" in refused(exchange(), "--paganin", 100)
    assert "--pixel-size" in refused("scan.h5", "--units", "cm")
    assert "there are auto" in refused("scan.h5", "--device", "toaster")


def test_the_gpu_and_the_verbose_report():
    arguments = ("recon", exchange(), "-o", "out.npy", "--device", "gpu", "--center", 19.5)
    done = command(*arguments, "--verbose")
    check(np.load("out.npy"))
    assert "CPU" not in done.stdout
    stages = ("read", "upload", "filter", "backproject", "download", "write", "the limit was")
    assert all(stage in done.stderr for stage in stages)
    quiet = command(*arguments, "--overwrite", "--quiet")
    assert (quiet.stdout, quiet.stderr) == ("", "")


def test_bad_pixels_are_counted():
    with h5py.File(exchange(), "a") as file:
        file["exchange/data"][3, 1, 20] = 0
    done = command("recon", "scan.h5", "-o", "out.npy", "--device", "cpu", "--center", 19.5)
    assert "1 bad pixel" in done.stderr


def test_binning_is_the_mean_of_the_transmission():
    fine = np.random.default_rng(0).uniform(0.3, 1, (20, 4, 32))
    np.save("fine.npy", fine)
    np.save("coarse.npy", fine.reshape(20, 2, 2, 16, 2).mean((2, 4)))
    options = ("--input-kind", "transmission", "--angles", "0:180", "--center")
    binned = recon("fine.npy", *options, 15.5, "--bin", 2)
    assert error(binned, recon("coarse.npy", *options, 7.5)) < 1e-5


def test_binning_leaves_bad_pixels_out():
    clean = recon(exchange(), "--bin", 2)
    with h5py.File("scan.h5", "a") as file:
        file["exchange/data"][:, 1, 20] = 0
        for name in ("data", "data_white"):
            file["exchange"][name][:, 2, 15] = 60000
    options = ("--device", "cpu", "--center", 19.5, "--bin", 2)
    assert "72 bad pixels" in command("recon", "scan.h5", "-o", "bad.npy", *options).stderr
    assert error(np.load("bad.npy"), clean) < 0.03


def test_binning_keeps_the_zeros_of_dim_data():
    clean = discs(128, np.radians(np.arange(180)), [(0, 0, 45, 0.04)])
    counts = np.random.default_rng(0).poisson(20 * np.exp(-clean)[:, None], (180, 8, 128))
    np.save("scan.npy", counts / 20)
    options = ("--input-kind", "transmission", "--angles", "0:180", "--center", 63.5, "--bin", 8)
    assert recon("scan.npy", *options)[0, 6:10, 6:10].mean() == pytest.approx(0.32, rel=0.03)


def test_zingers_do_not_stretch_an_integer_range():
    slices = simulated("--zingers", options=("--zingers",))
    recon("scan.h5", "--center", 103.3, "--zingers", "--dtype", "u8")
    found = json.loads(Path("out.npy.json").read_text())["range"]
    # The range is that of some of the slices, and a tenth more.
    assert 0.8 < np.ptp(found) / np.ptp(slices) < 1.101


def test_unlit_flats_are_refused_with_zingers_too():
    np.save("flats.npy", np.ones((1, 5, 40)))
    assert "nowhere brighter" in refused(exchange(), "--flats", "flats.npy", "--zingers")


@pytest.mark.skipif(sys.platform != "linux", reason="the advice is for Linux")
def test_a_card_without_its_driver():
    Path("nvidia-smi").touch()
    env = {**NO_DRIVER, "PATH": os.getcwd()}
    assert "NVIDIA_DRIVER_CAPABILITIES" in command("adapters", env=env).stderr
    arguments = ("recon", exchange(), "-o", "out", "--center", 19.5)
    assert "no GPU" in refusal(*arguments, "--device", "gpu", env=env)
    assert "on the CPU" in command(*arguments, env=env).stdout


def test_each_adapter_can_be_chosen():
    adapters = json.loads(command("adapters", "--json").stdout)
    usable = [adapter for adapter in adapters if not adapter["error"]]
    assert usable[0]["kernels"]["fft"]["row"] in command("adapters").stdout
    for adapter in usable:
        check(recon(exchange(), device=adapter["index"]))
        assert adapter["backend"] in json.loads(Path("out.npy.json").read_text())["device"]
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": "1"}
    done = command("recon", "scan.h5", "-o", "a", "--device", "gpu", "--center", 19.5, env=env)
    assert "CUDA_VISIBLE_DEVICES" in done.stderr


def test_all_takes_every_real_gpu_or_else_the_cpu():
    adapters = json.loads(command("adapters", "--json").stdout)
    real = [gpu for gpu in adapters if gpu["hardware"] and gpu["backend"] == adapters[0]["backend"]]
    check(recon(exchange(), device="all"))
    names = " and ".join(f"{gpu['name']} on {gpu['backend']}" for gpu in real if not gpu["error"])
    assert json.loads(Path("out.npy.json").read_text())["device"] == (names or "the CPU")


@pytest.mark.usefixtures("config")
@pytest.mark.parametrize("shader", ["fft", "normalize"])
@pytest.mark.debug_build
def test_a_gpu_that_miscompiles_is_refused_by_name(shader):
    line = ("recon", exchange(), "-o", "out.npy", "--device", "gpu", "--center", 19.5)
    name = json.loads(command("adapters", "--json").stdout)[0]["name"]
    refused = refusal(*line, env={**os.environ, "BACKRAY_FAULT": f"miscompile:{shader}"})
    assert name in refused
    assert "disagrees with the CPU" in refused
    assert not list(Path().glob("out*"))


@pytest.mark.usefixtures("config")
def test_tuning_is_saved_and_a_corrupt_file_is_survived():
    assert "transpose/f32" in command("tune", "--kernel", "transpose/f32").stdout
    assert "tuned file" in command("adapters").stdout
    Path("config/tuned.toml").write_text("rows = [")
    assert "built-in parameters" in command("adapters").stderr
    check(recon(exchange(), device="gpu"))


def test_bench_checks_and_compares():
    for name, device in (("a.json", "gpu"), ("b.json", "cpu")):
        only = (
            "--only",
            "filter",
            "--only",
            "fft 256",
            "--only",
            "fbp/direct",
            "--only",
            "nearest",
        )
        Path(name).write_text(
            command("bench", "--json", "--size", 64, "--device", device, *only).stdout
        )
    rows = json.loads(Path("a.json").read_text())["devices"][0]["results"]
    assert [row["name"] for row in rows] == [
        "copy",
        "backproject/nearest",
        "filter",
        "fft 256",
        "fbp/direct resident",
        "fbp/direct host",
    ]
    cpu = json.loads(Path("b.json").read_text())
    for row in rows[1:] + cpu["devices"][0]["results"][1:]:
        assert 0 < row["error"] <= row["tolerance"]
        assert row["seconds"] > 0
    table = command("bench", "--compare", "a.json", "b.json").stdout
    assert sum(line.count("GU/s") == 2 for line in table.splitlines()) == 2
    assert " 0.0 " not in table
    Path("b.json").write_text(json.dumps({**cpu, "format": 2}))
    assert "later backray" in command("bench", "--compare", "a.json", "b.json", status=1).stderr


def test_completions():
    assert "--half-acquisition" in command("completions", "bash").stdout


def simulated(*faults, options=()):
    shape = ("--width", 200, "--rows", 24, "--angles", 240, "--center", 103.3)
    command("simulate", "-o", "scan.h5", *shape, *faults, "--overwrite")
    return recon("scan.h5", "--center", 103.3, *options)


def test_each_correction_undoes_its_simulated_fault():
    clean = simulated()
    for fault, remedy, left in (
        (("--stripes",), ("--rings",), 0.2),
        # These fall on the edge of the sample, which barely moves.
        (("--stripes", "--seed", 2), ("--rings",), 0.2),
        (("--zingers",), ("--zingers",), 0.1),
    ):
        assert error(simulated(*fault, options=remedy), clean) < left * error(
            simulated(*fault), clean
        )
    # Away from the top and the bottom, where the sample leaves the view.
    assert error(simulated("--fringes")[6:18], clean[6:18]) > 0.2
    assert error(simulated("--fringes", options=("--paganin", 100))[6:18], clean[6:18]) < 0.02


def test_the_centre_is_found_or_refused():
    simulated("--noise", "--stripes", "--zingers")
    for options in ((), ("--bin", 2), ("--rows", "0:1")):
        found = json.loads(command("center", "scan.h5", "--json", *options).stdout)
        assert found["center"] == pytest.approx(103.3, abs=0.25)
        assert found["confidence"] > 0.5
    with h5py.File("scan.h5", "a") as file:
        noise = np.random.default_rng(0).normal(0, 200, file["exchange/data"].shape)
        file["exchange/data"][...] = file["exchange/data_white"][0] + noise
    assert "--try" in refusal("center", "scan.h5")


def test_trial_centres():
    expected = recon(exchange())[2]
    command("center", "scan.h5", "--try", "18.5:20.5:0.5", "-o", "trials", "--device", "cpu")
    assert len(os.listdir("trials")) == 5
    check(imread("trials/center_00019.50.tif"), expected)
    assert imread("trials/contact_sheet.png").std() > 30


def test_a_half_acquisition_is_noticed_and_joined():
    command(
        "simulate",
        "-o",
        "scan.h5",
        "--width",
        160,
        "--rows",
        3,
        "--angles",
        500,
        "--center",
        22.4,
        "--full-turn",
    )
    arguments = ("recon", "scan.h5", "-o", "out.npy", "--device", "cpu", "--overwrite")
    assert "--half-acquisition" in command(*arguments, "--as-given").stderr
    command(*arguments, "--half-acquisition")
    told = np.load("out.npy")
    assert "an offset detector" in command(*arguments).stderr
    assert np.array_equal(np.load("out.npy"), told)
    assert json.loads(Path("out.npy.json").read_text())["center"] == pytest.approx(22.4, abs=0.25)
    assert np.load("out.npy").shape == (3, 274, 274)


def test_trials_say_nothing_of_an_axis_that_is_only_tried():
    line = ("center", exchange(theta=2 * DEGREES), "--columns", "10:34", "--try", "8:22:2")
    assert "axis" not in command(*line, "-o", "trials", "--device", "cpu").stderr
