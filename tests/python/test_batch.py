"""Many scans in one command, and settings that are kept in a file."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest

import backray
from support import COUNTS, EXPECTED, check, command, exchange, recon, refusal, refused

SETTINGS = 'center = 19.5\nrows = "1:4"\ndevice = "cpu"\n'


def night(*options, status=0):
    scans = sorted(Path("scans").iterdir())
    line = ("recon", *scans, "--settings", "beamtime.toml", "-o", "out/{name}.npy", *options)
    return [
        row.split("  ")[-1].strip() for row in command(*line, status=status).stdout.splitlines()[1:]
    ]


def test_a_night_goes_on_after_a_bad_scan_and_resumes():
    Path("scans").mkdir()
    Path("beamtime.toml").write_text(SETTINGS)
    exchange("scans/a.h5"), exchange("scans/c d.h5", COUNTS[:, ::-1].copy())
    Path("scans/b.h5").write_bytes(Path("scans/a.h5").read_bytes()[:3000])
    first, second, third = night(status=1)
    assert (first, third) == ("done", "done")
    assert second.startswith("failed: ")
    check(np.load("out/a.npy"), EXPECTED[1:4])
    assert not np.array_equal(np.load("out/c d.npy"), np.load("out/a.npy"))

    exchange("scans/b.h5")
    assert night("--resume") == ["done already", "done", "done already"]
    check(np.load("out/b.npy"), EXPECTED[1:4])


def test_scans_that_would_share_an_output_are_refused_before_any_work():
    Path("other").mkdir()
    scans = exchange("a.h5"), exchange("other/a.h5")
    assert "{name}" in refusal("recon", *scans, "-o", "out.npy", status=2)
    assert "both" in refusal("recon", *scans, "-o", "{name}.npy", status=2)
    assert not list(Path().glob("*.npy*"))


def test_a_scan_is_never_taken_for_anothers_output():
    scans = exchange("a.h5"), exchange("a_2.h5")
    before = Path("a_2.h5").read_bytes()
    line = refusal("recon", *scans, "-o", "{name}_2.h5", "--overwrite", status=2)
    assert "a_2.h5 is a scan" in line
    assert Path("a_2.h5").read_bytes() == before


def test_a_record_does_not_lend_its_scans_frames_to_another():
    np.save("monday.npy", COUNTS)
    recon(exchange("a.h5"), "--data", "monday.npy", output="first.npy")
    check(recon("a.h5", "--settings", "first.npy"))
    assert "monday.npy" in refused(exchange("b.h5"), "--settings", "first.npy", status=2)
    check(recon("b.h5", "--settings", "first.npy", "--data", "/exchange/data"))


def test_another_method_or_format_drops_the_stored_settings_that_it_has_no_use_for():
    solver = ("--method", "sirt", "--iterations", 2, "--nonnegative")
    recon(exchange(), *solver, "--dtype", "u8", "--range", "0:1", "--compress", output="first.zarr")
    check(recon("scan.h5", "--settings", "first.zarr", "--method", "direct", "--dtype", "f32"))


def test_flags_and_keywords_come_before_the_file():
    Path("s.toml").write_text(SETTINGS)
    check(recon(exchange(), "--settings", "s.toml", "--rows", "0:2"), EXPECTED[:2])
    backray.recon("scan.h5", "b.npy", settings="s.toml", rows=(2, 5), device="cpu", progress=False)
    check(np.load("b.npy"), EXPECTED[2:])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("centre = 3", "center"),
        ("ring-sise = 3", "ring"),
        ("center = = 3", "line 1"),
        ('filter = "sharp"', "sharp"),
        ("[recon]\ncenter = 3", "recon"),
    ],
)
def test_wrong_settings_name_the_file_and_the_nearest_key(text, words):
    Path("s.toml").write_text(text)
    line = refused(exchange(), "--settings", "s.toml", status=2)
    assert "s.toml" in line
    assert words in line


@pytest.mark.parametrize(
    ("output", "source"),
    [("a.npy", "a.npy.json"), ("a.h5", "a.h5"), ("a.zarr", "a.zarr"), ("a", "a"), ("a.nx", "a.nx")],
)
def test_a_volumes_record_serves_as_settings(output, source):
    options = ("--filter", "hann", "--rows", "1:3", "--no-mask", "--center", 19, "--device", "cpu")
    command("recon", exchange(), "-o", output, *options)
    command("recon", "scan.h5", "-o", "given.npy", *options)
    command("recon", "scan.h5", "-o", "stored.npy", "--settings", source, "--device", "cpu")
    assert np.array_equal(np.load("given.npy"), np.load("stored.npy"))
    assert json.loads(Path("stored.npy.json").read_text())["parameters"]["filter"] == "hann"


def test_off_means_off():
    plain = recon(exchange())
    Path("off.toml").write_text("rings = false\nring_size = 9\n")
    np.testing.assert_array_equal(recon("scan.h5", "--settings", "off.toml"), plain)
    Path("on.toml").write_text("rings = true\nring_size = 9\nzingers = true\nno_mask = true\n")
    assert not np.array_equal(recon("scan.h5", "--settings", "on.toml"), plain)
    undone = recon("scan.h5", "--settings", "on.toml", "--no-rings", "--no-zingers", "--mask")
    np.testing.assert_array_equal(undone, plain)


@pytest.mark.parametrize(
    ("flag", "name", "text"),
    [
        ("--angles", "a.txt", "1\n" * 9_000_000),
        ("--shifts", "a.txt", "1," * 9_000_000),
        ("--settings", "a.toml", "skip = [" + "1," * 9_000_000 + "]"),
    ],
    ids=["angles", "shifts", "settings"],
)
def test_a_list_that_is_too_long_is_refused_in_little_memory(flag, name, text):
    resource = pytest.importorskip("resource")
    Path(name).write_text(text)
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (1 << 30,) * 2)
    line = ("recon", exchange(), "-o", "v", "--device", "cpu", flag, name)
    assert name in refusal(*line, preexec_fn=limit)
