"""Runs each page's `sh` and `python` blocks, in order, and checks its links."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda p: p.name
)
def test_examples_run(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "backray"
        command(*arguments)
    Path("example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    python("example.py")


def test_the_move_from_tomopy():
    command("simulate", "-o", "scan.h5", "--width", 128, "--rows", 2, "--angles", 180)
    assert "centre 63.5" in python(ROOT / "examples/from_tomopy.py", "scan.h5")


def test_the_package_carries_the_command():
    assert python("-m", "backray", "--version") == command("--version").stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
