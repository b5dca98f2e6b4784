"""Runs that are stopped, shared out or broken."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

from support import BINARY, EXPECTED, check, command, exchange, recon, refusal

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def contents(name):
    files = [*Path(name).rglob("*"), Path(name), Path(f"{name}.json")]
    return {str(path)[len(name) :]: path.read_bytes() for path in files if path.is_file()}


def line(scan, name, *options):
    return ["recon", scan, "-o", name, "--device", "cpu", "--memory", "16MiB", *options]


def stop_midway(arguments, name, how):
    process = subprocess.Popen([BINARY, *arguments], stderr=subprocess.PIPE, text=True)
    journal = Path(f"{name}.partial/shard-0.log")
    while not (journal.exists() and journal.stat().st_size > 100):
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(how)
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode != 0
    return stderr


@posix
@pytest.mark.parametrize(
    ("suffix", "how", "options"),
    [
        ("", "SIGKILL", ()),
        (".h5", "SIGKILL", ("--dtype", "u16")),
        (".zarr", "SIGINT", ("--paganin", "50", "--zingers")),
        (".tif", "SIGINT", ()),
        (".npy", "SIGKILL", ("--rings",)),
    ],
)
def test_resume_gives_the_same_bytes(slow_scan, suffix, how, options):
    command(*line(slow_scan, f"whole{suffix}", *options, "--preview", "whole.png"))
    name = f"out{suffix}"
    arguments = line(slow_scan, name, *options, "--preview", "out.png")
    stderr = stop_midway(arguments, name, getattr(signal, how))
    assert how == "SIGKILL" or "--resume" in stderr
    assert not Path(name).exists()
    assert "--resume" in refusal(*arguments)
    assert "--filter has changed" in refusal(*arguments, "--resume", "--filter", "hann")
    assert 0 < int(re.search(r"(\d+) computed", command(*arguments, "--resume").stdout)[1]) < 160
    assert contents(name) == contents(f"whole{suffix}")
    assert Path("out.png").exists()
    assert not Path(f"{name}.partial").exists()
    assert "; 0 computed" in command(*arguments, "--resume").stdout


@posix
def test_resume_distrusts_the_disk_and_a_changed_input(slow_scan):
    arguments = line(shutil.copy(slow_scan, "scan.h5"), "out")
    command(*line("scan.h5", "whole"))
    stop_midway(arguments, "out", signal.SIGKILL)
    for path in sorted(Path("out.partial/volume").glob("*.tif"))[:3]:
        path.write_bytes(path.read_bytes()[:-5000] + b"\1" * 5000)
    stamp = os.stat("scan.h5").st_mtime_ns
    os.utime("scan.h5")
    assert "the input has changed" in refusal(*arguments, "--resume")
    os.utime("scan.h5", ns=(stamp, stamp))
    command(*arguments, "--resume")
    assert contents("out") == contents("whole")


@posix
def test_an_earlier_output_outlives_a_failed_run(slow_scan):
    command(*line(slow_scan, "out.npy", "--rows", "0:2"))
    before, arguments = contents("out.npy"), line(slow_scan, "out.npy", "--overwrite")
    stop_midway(arguments, "out.npy", signal.SIGKILL)

    def full_disk():
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    assert "too large" in refusal(*arguments, preexec_fn=full_disk)
    assert contents("out.npy") == before


def test_a_workspace_of_format_1_is_resumed():
    """Written here by hand, so that no later change to the writer can hide a break."""
    recon(exchange(), output="first.npy")
    record = json.loads(Path("first.npy.json").read_text())
    record["parameters"] = {"input": "scan.h5", "center": 19.5}
    whole, size = Path("first.npy").read_bytes(), 4 * 40 * 40
    Path("out.npy.partial").mkdir()
    files = {
        "state.json": json.dumps({"format": 1, "shards": 1, "record": record}).encode(),
        "volume": whole[: 128 + 2 * size],
        "volume.start": b"128",
        "shard-0.log": b"\n1 %08x\n2 00" % zlib.crc32(whole[128 + size :][:size]),
    }
    for name, content in files.items():
        Path("out.npy.partial", name).write_bytes(content)
    done = command(
        "recon", "scan.h5", "-o", "out.npy", "--device", "cpu", "--center", 19.5, "--resume"
    )
    assert "; 4 computed" in done.stdout
    check(np.load("out.npy"), EXPECTED)


@pytest.mark.parametrize("suffix", ["", ".zarr"])
def test_shards_fill_one_volume(slow_scan, suffix):
    options = ("--dtype", "u8", "--zingers", "--rows", "10:60")
    command(*line(slow_scan, f"whole{suffix}", *options))
    shard = [
        line(slow_scan, f"out{suffix}", *options, "--shard", f"{index}/4") for index in range(4)
    ]
    together = [subprocess.Popen([BINARY, *arguments]) for arguments in shard[1:]]
    assert [process.wait() for process in together] == [0, 0, 0]
    assert not Path(f"out{suffix}").exists()
    assert "4 shards" in refusal(*shard[0], "--shard", "0/5")
    Path(f"out{suffix}.partial/volume", "1/c/49/0/0" if suffix else "slice_00059.tif").unlink()
    assert "run shard 3 again" in refusal(*shard[0])
    assert "; 1 computed" in command(*shard[3], "--resume", "--preview", "out.png").stdout
    assert contents(f"out{suffix}") == contents(f"whole{suffix}")
    assert sorted(os.listdir()) == sorted([f"out{suffix}", "out.png", f"whole{suffix}"])


def test_what_appears_during_a_run_is_kept(slow_scan):
    process = subprocess.Popen([BINARY, *line(slow_scan, "out")])
    while not Path("out.partial").exists():
        time.sleep(0.002)
    Path("out").mkdir()
    Path("out/notes.txt").touch()
    assert (process.wait(), os.listdir("out")) == (1, ["notes.txt"])


@pytest.mark.parametrize("fault", ["drop:2", "lose:2"])
@pytest.mark.debug_build
def test_a_broken_gpu_leaves_no_output(fault):
    arguments = ("recon", exchange(), "-o", "out", "--device", "gpu", "--center", 19.5)
    assert "the GPU failed" in refusal(*arguments, env={**os.environ, "BACKRAY_FAULT": fault})
    assert not Path("out").exists()
