import os
import subprocess
from pathlib import Path

import pytest

from support import BINARY


@pytest.fixture(autouse=True)
def scratch(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has a folder of its own, and sees nobody's tuned file. A GPU is checked once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKRAY_CONFIG_DIR", str(tmp_path_factory.getbasetemp() / "config"))


@pytest.fixture
def config(tmp_path, monkeypatch):
    """For a test that tunes, or that needs a GPU which has not been checked."""
    monkeypatch.setenv("BACKRAY_CONFIG_DIR", str(tmp_path / "config"))


@pytest.fixture
def scans():
    if "BACKRAY_SCANS" not in os.environ:
        pytest.skip("needs real scans, in the folder that BACKRAY_SCANS names")
    return Path(os.environ["BACKRAY_SCANS"])


@pytest.fixture(scope="session")
def slow_scan(tmp_path_factory):
    """A scan that takes long enough to be stopped midway."""
    path = tmp_path_factory.mktemp("slow") / "scan.h5"
    shape = ["--width", "192", "--rows", "160", "--angles", "240"]
    subprocess.run([BINARY, "simulate", "-o", path, *shape], check=True)
    return path
