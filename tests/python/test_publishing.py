"""Success means that the whole output is there, whatever happened before."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

import beamline
from support import BINARY, COUNTS, EXPECTED, check, command, exchange, refusal

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs strace and modes")
NAMES = ["slices", "out.tif", "out.h5", "out.npy", "out.zarr"]


def line(name, *options, scan="scan.h5"):
    return ["recon", scan, "-o", name, "--device", "cpu", "--center", "19.5", *options]


def computed(*arguments):
    return int(re.search(r"(\d+) computed", command(*arguments).stdout)[1])


def contents(name):
    files = [*Path(name).rglob("*"), Path(name), Path(f"{name}.json")]
    return {str(path)[len(name) :]: path.read_bytes() for path in files if path.is_file()}


def damage(path, at):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(b"\xab" * 8)


def killed(arguments, call, when):
    """Kills the command at one of its system calls, and is false if it never got that far."""
    fault = ["-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={when}"]
    return subprocess.run(["strace", "-o", os.devnull, *fault, BINARY, *arguments, "-q"]).returncode


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("harm", ["removed", "cut short"])
def test_resume_after_the_output_was_harmed(name, harm):
    exchange()
    command(*line(name))
    whole = contents(name)
    part = Path(name, {"slices": "slice_00003.tif", "out.zarr": "0/c/2/0/0"}.get(name, ""))
    part.unlink() if harm == "removed" else os.truncate(part, part.stat().st_size * 2 // 3)
    assert computed(*line(name, "--resume")) == 5
    assert contents(name) == whole


@pytest.mark.parametrize("options", [(), ("--shard", "0/2")])
def test_another_scan_of_the_same_size_and_date(options):
    before = os.stat(exchange())
    command(*line("out", *options))
    exchange(data=COUNTS[::-1])
    os.utime("scan.h5", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat("scan.h5").st_size == before.st_size
    assert re.search("input has changed|--overwrite", refusal(*line("out", *options, "--resume")))


@linux
@pytest.mark.parametrize(("name", "at"), [("out.npy", 20), ("out.tif", 12), ("out.h5", 9)])
def test_a_damaged_header_is_put_right(name, at):
    exchange()
    command(*line(f"whole{name}"))
    # The last sync before the volume takes its name.
    assert killed(line(name), "fdatasync", 3)
    damage(f"{name}.partial/volume", at)
    assert computed(*line(name, "--resume")) == 0
    assert contents(name) == contents(f"whole{name}")


@pytest.mark.parametrize(
    ("suffix", "part"), [("", "slice_00001.tif"), (".zarr", "0/c/1/0/0"), (".zarr", "1/c/1/0/0")]
)
def test_a_finished_shard_is_checked(slow_scan, suffix, part):
    def shard(name, *options):
        return line(f"{name}{suffix}", "--rows", "70:76", *options, scan=slow_scan)

    command(*shard("whole"))
    command(*shard("out", "--shard", "0/2"))
    volume = Path(f"out{suffix}.partial/volume")
    damage(volume / part.replace("00001", "00071"), 9000)
    (volume / ("0/zarr.json" if suffix else "backray.json")).write_text("{")
    (volume / ".tmpAbC123").touch()
    assert "run shard 0 again" in refusal(*shard("out", "--shard", "1/2"))
    assert not Path(f"out{suffix}").exists()
    assert computed(*shard("out", "--shard", "0/2", "--resume")) == 1
    assert contents(f"out{suffix}") == contents(f"whole{suffix}")


def test_a_part_that_is_sent_again_with_another_count_is_told_how_to_keep_the_rest():
    exchange()
    command(*line("out", "--shard", "0/4"))
    text = refusal(*line("out", "--shard", "0/1", "--resume"))
    assert "--shard I/4" in text
    assert "remove" not in text


@linux
@pytest.mark.parametrize("name", ["private", "private.zarr", "."])
def test_a_folder_that_exists_is_kept(name, tmp_path):
    scan, folder = tmp_path / exchange(), tmp_path / "parent" / name
    (folder / "lost+found").mkdir(parents=True)
    folder.chmod(0o2750)
    before = folder.stat()
    for options in (("--shard", "0/2"), ("--shard", "1/2"), ("--rows", "1:3", "--overwrite")):
        command(*line(name, *options, scan=scan), cwd=tmp_path / "parent")
        assert not Path(f"{folder}.partial").exists()
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)
    parts = (
        {"0", "zarr.json"}
        if "zarr" in name
        else {"backray.json", "slice_00001.tif", "slice_00002.tif"}
    )
    assert set(os.listdir(folder)) == {"lost+found", *parts}


@linux
def test_a_folder_on_another_file_system():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        exchange()
        Path("link").symlink_to(folder)
        for options in ((), ("--overwrite",)):
            command(*line("link", *options))
        check(tifffile.imread(sorted(Path(folder).glob("*.tif"))))


@linux
@pytest.mark.parametrize("name", ["slices", "out.npy"])
def test_a_kill_at_any_rename_loses_nothing_and_blocks_nothing(name):
    exchange()
    command(*line(f"new{name}", "--rows", "2:4"))
    command(*line(name, "--rows", "1:3"))
    old, new = contents(name), contents(f"new{name}")
    for when in range(1, 30):
        if not killed(line(name, "--rows", "2:4", "--overwrite"), "rename", when):
            break
        now = contents(name)
        has_record = any(key.endswith(".json") for key in now) and Path(name).exists()
        assert now in (old, new) or not has_record
        # The next run puts things back, even one that is then refused.
        command(*line(name), status=1)
        assert contents(name) in (old, new)
        command(*line(name, "--rows", "1:3", "--overwrite"))
        assert contents(name) == old
    assert when > 6
    assert contents(name) == new
    assert not list(Path().glob(f"{name}.[pf]*"))


@linux
@pytest.mark.parametrize("option", ["--resume", "--overwrite"])
def test_a_run_that_starts_as_another_finishes(option):
    exchange()
    slow = [
        "strace",
        "-o",
        os.devnull,
        "-e",
        "trace=rename",
        "-e",
        "inject=rename:delay_exit=200000",
    ]
    first = subprocess.Popen([*slow, BINARY, *line("out.npy")])
    while not Path("out.npy.finishing").exists():
        assert first.poll() is None
        time.sleep(0.002)
    assert computed(*line("out.npy", option)) == (0 if option == "--resume" else 5)
    assert first.wait() == 0
    check(np.load("out.npy"))
    assert sorted(os.listdir()) == ["out.npy", "out.npy.json", "scan.h5"]


def test_formats_that_are_not_written():
    exchange()
    for name in ("volume.vtk", "volume.tar.gz", "volume.JPG", "volume.raw"):
        assert ".h5, .nx, .mrc, .npy, .tif, .zarr, .nii" in refusal(*line(name), status=2)
    for name in ("scan_1.5x", "run.2", "slices.raw/"):
        command(*line(name))
        assert Path(name, "backray.json").exists()


def test_a_stack_as_imagej_writes_it():
    command(*line("out.tif", "--imagej", scan=exchange()))
    with tifffile.TiffFile("out.tif") as file:
        assert (len(file.pages), file.is_imagej, file.is_bigtiff) == (1, True, False)
        check(file.asarray(), EXPECTED)
    assert ".tif" in refusal(*line("out.npy", "--imagej"), status=2)


@pytest.mark.parametrize("options", [(), ("--imagej",)])
def test_a_stack_of_over_four_gigabytes_is_laid_out(options):
    np.save("scan.npy", np.random.default_rng(0).random((4, 1100, 1024), "f4"))
    plain = ("--input-kind", "attenuation", "--angles", "0:180")
    process = subprocess.Popen(
        [BINARY, *line("out.tif", *plain, *options, scan="scan.npy")],
        stderr=subprocess.PIPE,
        text=True,
    )
    while not Path("out.tif.partial/volume.start").exists():
        assert process.poll() is None
        time.sleep(0.002)
    process.kill()
    assert ("--imagej" in process.communicate()[1]) == (not options)
    with open("out.tif.partial/volume", "rb") as file:
        assert file.read(4) == (b"II*\0" if options else b"II+\0")


def as_released(path, *keys):
    """Takes from a record what the release did not know."""
    whole = record = json.loads(Path(path).read_text())
    for key in keys:
        record = record[key]
    del record["revision"], record["input_digest"], record["scan"]["survey"]
    Path(path).write_text(json.dumps(whole))


def test_slices_whose_result_has_been_corrected_are_computed_again():
    dose = np.linspace(1, 0.7, 120)
    scan = beamline.nxtomo(
        beamline.frames(dose[:, None] * beamline.LIGHT), more={"control/data": np.r_[[1] * 8, dose]}
    )
    shards = [line("out", "--resume", "--shard", f"{index}/2", scan=scan) for index in range(2)]
    command(*shards[0])
    as_released("out.partial/state.json", "record")
    assert "every shard must run again" in command(*shards[1]).stderr
    assert computed(*shards[0]) == 3
    whole = contents("out")
    as_released("out/backray.json")
    assert computed(*line("out", "--resume", scan=scan)) == 6
    assert contents("out") == whole
