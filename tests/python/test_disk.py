"""File systems that refuse, fail or are slow to sync. strace makes a real one behave so."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from support import BINARY, COUNTS, EXPECTED, check, command, exchange

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs strace")
SYNCS = "fsync,fdatasync,syncfs"
RENAMES = "rename,renameat,renameat2"
NAMES = ["slices", "out.tif", "out.h5", "out.npy", "out.zarr"]


def line(source: object, name: str, *options: str) -> list[str]:
    return ["recon", str(source), "-o", name, "--device", "cpu", "--center", "19.5", *options]


def traced(
    arguments: list[str], calls: str, fault: str = "", path: str = ""
) -> tuple[subprocess.CompletedProcess[str], list[str]]:
    """Runs the command with a fault in some system calls, and also returns those calls."""
    strace = ["strace", "-f", "-o", "calls", "-e", f"trace={calls}"]
    strace += ["-e", f"inject={calls}:{fault}"] if fault else []
    strace += ["-P", os.path.abspath(path)] if path else []
    done = subprocess.run([*strace, BINARY, *arguments], capture_output=True, text=True)
    assert "panicked" not in done.stderr
    return done, re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.MULTILINE)


def contents(name: str) -> dict[str, bytes]:
    files = [*Path(name).rglob("*"), Path(name), Path(f"{name}.json")]
    return {str(path)[len(name) :]: path.read_bytes() for path in files if path.is_file()}


@pytest.mark.parametrize("name", NAMES)
def test_a_file_system_that_refuses_to_sync(name: str) -> None:
    command(*line(exchange(), f"plain-{name}"))
    done, calls = traced(line("scan.h5", name), SYNCS, "error=EOPNOTSUPP")
    assert done.returncode == 0, done.stderr
    assert {"fdatasync", "fsync"} <= set(calls)
    assert contents(name) == contents(f"plain-{name}")


@pytest.mark.parametrize("name", ["slices", "out.zarr"])
def test_a_failed_sync_is_an_error(name: str) -> None:
    done, _ = traced(line(exchange(), name), "syncfs", "error=ENOSPC")
    assert (done.returncode, Path(name).exists()) == (1, False)
    assert "No space" in done.stderr


def test_a_server_that_is_full_says_so_on_closing() -> None:
    path = "out.partial/volume/slice_00002.tif"
    done, _ = traced(line(exchange(), "out"), "close", "error=EDQUOT", path)
    assert (done.returncode, Path("out").exists()) == (1, False)
    assert "slice_00002.tif: Disk quota exceeded" in done.stderr


@pytest.mark.parametrize("name", ["slices", "out.zarr"])
def test_the_drive_is_flushed_for_the_run_and_not_for_each_file(slow_scan: Path, name: str) -> None:
    done, calls = traced(line(slow_scan, name), SYNCS)
    assert done.returncode == 0, done.stderr
    assert len(contents(name)) > 160
    assert calls.count("syncfs") == 1
    assert len(calls) <= 4


@pytest.mark.parametrize("source", ["scan.npy", "scan.tif"])
def test_a_failed_read_is_an_error(source: str) -> None:
    np.save("scan.npy", COUNTS / 128)
    tifffile.imwrite("scan.tif", (COUNTS / 128).astype("f4"))
    options = ("--input-kind", "transmission", "--angles", "0:180")
    done, _ = traced(line(source, "out.npy", *options), "pread64", "error=EIO", source)
    assert (done.returncode, Path("out.npy").exists()) == (1, False)
    assert f"{source}: Input/output error" in done.stderr


@pytest.mark.parametrize("fault", ["error=EBUSY", "error=EBUSY:signal=KILL"])
@pytest.mark.parametrize("step", ["out.npy", "out.npy.json", "out.npy.finishing/volume"])
def test_an_output_is_replaced_with_its_record_or_not_at_all(step: str, fault: str) -> None:
    command(*line(exchange(), "out.npy", "--rows", "0:2"))
    before, arguments = contents("out.npy"), line("scan.h5", "out.npy", "--overwrite")
    done, _ = traced(arguments, RENAMES, f"{fault}:when=1", step)
    assert done.returncode != 0
    if "KILL" in fault:
        # The next run puts things back, even one that is then refused.
        command(*line("scan.h5", "out.npy"), status=1)
    else:
        assert "--resume" in done.stderr
    assert contents("out.npy") == before
    assert "; 0 computed" in command(*arguments, "--resume").stdout
    check(np.load("out.npy"), EXPECTED)
    assert contents("out.npy")[".json"] != before[".json"]
