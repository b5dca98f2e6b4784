"""The budget bounds the process, and memory that cannot be had is an error."""

import os
import re
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest

import backray
from support import BINARY, command, exchange, refusal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and limits")
# What docs/inputs-and-outputs.md allows on top of the budget, on the CPU, in MB.
CONSTANT = 32 + 4 * len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak(*arguments):
    """In MB. A small process starts it, since a child's peak includes its parent's size."""
    line = [sys.executable, "-S", "-c", PEAK, BINARY, *map(str, arguments)]
    return int(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout) * 1024 / 1e6


def line(scan, *options):
    return ["recon", scan, "-o", "out.zarr", "--overwrite", "--device", "cpu", *options]


def large(shape, flats, **storage):
    random = np.random.default_rng(0)
    with h5py.File("scan.h5", "w") as file:
        for name, count, level in ("data", shape[0], 900), ("data_white", flats, 1000):
            frame = random.integers(level, level + 64, shape[1:], "u2")
            values = np.broadcast_to(frame, (count, *shape[1:]))
            file.create_dataset(
                f"exchange/{name}", data=values, **(storage if name == "data" else {})
            )
    return "scan.h5"


SMALL = ("--center", 200, "--roi", "190:210,190:210")


@pytest.mark.parametrize(
    ("shape", "flats", "storage", "options"),
    [
        ((1024, 128, 256), 1, {}, ()),
        ((8, 2560, 2560), 10, {}, ("--rows", "0:4")),
        ((8, 2560, 2560), 4, {}, ("--rows", "0:4", "--zingers", "--bin", 2)),
        ((128, 512, 512), 1, {"chunks": (128, 512, 512)}, ("--rows", "0:40")),
        ((64, 1024, 1024), 1, {"chunks": (1, 1024, 1024), "compression": "lzf"}, ()),
    ],
)
def test_the_budget_bounds_the_process(shape, flats, storage, options):
    assert (
        peak(*line(large(shape, flats, **storage), *SMALL, *options, "--memory", "64MB"))
        < 64 + CONSTANT
    )


PHASE = ("--paganin", 50, "--energy", 20, "--distance", "10mm", "--pixel-size", "2um")


@pytest.mark.parametrize(
    ("storage", "options"),
    [
        ({}, ("--dtype", "u16", "--method", "fourier")),
        ({}, PHASE),
        ({}, ("--source-to-axis", "9m", "--pixel-size", "1mm", "--direction", "forward")),
        ({"chunks": (32, 1024, 1024), "compression": "lzf"}, ()),
    ],
)
def test_the_memory_that_a_refusal_names_is_enough(storage, options):
    job = line(
        large((32, 1024, 1024), 1, **storage), "--center", 500, "--rows", "500:503", *options
    )
    done = command(*job, "-v", "--memory", "1MiB", status=2)
    assert "keeping" not in done.stderr
    needed = int(re.search(r"at least (\d+) MiB", done.stderr)[1])
    assert f"at least {needed} MiB" in refusal(*job, "--memory", f"{needed - 1}MiB", status=2)
    assert peak(*job, "--memory", f"{needed}MiB") < needed * 2**20 / 1e6 + CONSTANT


def test_the_same_slices_with_everything_on_disk():
    job = ("recon", large((16, 700, 512), 2), "--device", "cpu", *SMALL, "--zingers", "-v")
    assert "temporary file" in command(*job, "-o", "a.npy", "--memory", "2MiB").stderr
    command(*job, "-o", "b.npy")
    assert np.array_equal(np.load("a.npy"), np.load("b.npy"))


def limited():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def test_an_allocation_that_fails():
    np.save("long.npy", np.random.default_rng(0).random((50000, 1024), "f4"))
    plain = ("--angles", "0:180", "--input-kind", "attenuation", "--memory", "8GiB")
    assert "cannot be had" in refusal(*line("long.npy", *plain, *SMALL), preexec_fn=limited)
    # A job that can do with less takes less.
    command(*line(exchange(), "--center", 19.5, "--memory", "8GiB"), preexec_fn=limited)
    script = """
import backray, numpy as np, pytest
theta = np.linspace(0, 3.14, 50000)
with pytest.raises(MemoryError):
    backray.fbp(np.load("long.npy"), theta, device="cpu", roi=((0, 8), (0, 8)))
"""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, preexec_fn=limited, env=environment)


def test_a_header_that_claims_vast_frames():
    np.lib.format.open_memmap("vast.npy", "w+", "u1", (64, 65536, 65536))
    assert "at least" in refusal(
        *line("vast.npy", "--angles", "0:180", "--air-columns", "0:9"), status=2
    )
    with pytest.raises(MemoryError):
        backray.read("vast.npy", input_kind="attenuation")


def test_an_interrupt_while_the_flats_are_reduced():
    # Reading these takes minutes, and the file takes no room.
    flats = np.lib.format.open_memmap("flats.npy", "w+", "u2", (4000, 2048, 2048))
    flats[:, [113, 341, 568, 796, 1024, 1251, 1479, 1706, 1934], :64] = 900
    np.save("scan.npy", np.random.default_rng(0).integers(1, 900, (2, 2048, 2048), "u2"))
    job = line("scan.npy", "--flats", "flats.npy", "--angles", "0:180", "--zingers", "--center", 9)
    process = subprocess.Popen(
        [BINARY, *map(str, job), "-v", "--memory", "40MiB", "--roi", "0:8,0:8"],
        stderr=subprocess.PIPE,
        text=True,
    )
    # It says so as it makes room for the reduced flats.
    assert any("temporary file" in text for text in process.stderr)
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=20)[1]
