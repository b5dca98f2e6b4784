"""The server of `backray view`. web/tests/view.js drives its page."""

import http.client
import io
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import tifffile

from support import BINARY, command, error, refusal


class Page:
    def __init__(self, *arguments):
        line = [BINARY, "view", *map(str, arguments), "--no-open"]
        self.process = subprocess.Popen(line, stdout=subprocess.PIPE, text=True)
        self.address = urlsplit(self.process.stdout.readline().strip())

    def send(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.address.netloc, timeout=120)
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read(), reply.headers

    def ask(self, route, status=200, **body):
        found, reply, _ = self.send("POST", f"/{route}?{self.address.query}", json.dumps(body))
        assert found == status, reply
        return reply

    def json(self, route, status=200, **body):
        return json.loads(self.ask(route, status, **body))

    def picture(self, route="slice", **body):
        reply = self.ask(route, **body)
        end = 4 + int.from_bytes(reply[:4], "little")
        facts = json.loads(reply[4:end])
        return np.frombuffer(reply[end:], "<f4").reshape(facts["sent"]), facts

    def run(self, **body):
        job = self.json("run", **body)["job"]
        while job["is_running"]:
            time.sleep(0.05)
            job = self.json("status")["job"]
        return job


@pytest.fixture
def view():
    pages = []
    yield lambda *arguments: pages.append(Page(*arguments)) or pages[-1]
    for page in pages:
        page.process.kill()
        page.process.communicate()


def simulate(*options, name="scan.h5"):
    shape = ("--width", 64, "--rows", 12, "--angles", 90, "--center", 33.2)
    command("simulate", "-o", name, *shape, "--noise", "--stripes", "--zingers", *options)
    return name


CHANGES = [
    {},
    {"center": 31.5, "filter": "hann"},
    {"rings": 1.5, "zingers": True, "beam_hardening": "0.1,-0.02"},
    {"rings": 1.5, "zingers": True, "beam_hardening": "0.1,-0.02", "center": 34},
    {"paganin": 50, "energy": "20", "distance": "2mm", "method": "fourier"},
    {"bin": "2", "roi": "8:40,16:"},
    {"tilt": -1.5, "center": 33},
    {"denoise": 1, "beam_hardening": "auto", "scale": "0=1,1=9", "rotate": "5,10"},
    {"method": "cgls", "iterations": 3},
]


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_page_shows_what_its_command_writes(view, device):
    page = view(
        simulate(name="it's a scan.h5"), "--device", device, "--rows", "2:", "--skip", "3,7:9"
    )
    for settings in CHANGES:
        shown, facts = page.picture(settings=settings, index=3)
        x, y, z = (slice(ends["start"], ends["end"]) for ends in facts["crop"])
        exported = page.json("export", settings=settings, output="a b.npy", overwrite=True)
        command(*shlex.split(exported["command"])[1:])
        volume = np.load("a b.npy")
        # The page shows the whole slice, and a region's places are rounded otherwise.
        assert error(shown[y, x], volume[3 - z.start]) <= 1e-5 * ("roi" in settings), settings
        if not facts["has_other_method"]:
            row = page.picture("upright", settings=settings, index=y.start + 5, is_row=True)[0]
            column = page.picture("upright", settings=settings, index=x.start + 9)[0]
            assert error(row[z, x], volume[:, 5]) < 1e-5, settings
            assert error(column[z, y], volume[:, :, 9]) < 1e-5, settings
    Path("s.toml").write_text(exported["toml"])
    command("recon", "it's a scan.h5", "--settings", "s.toml", "-o", "b.npy", "--device", device)
    assert np.array_equal(np.load("b.npy"), np.load("a b.npy"))
    saved = tifffile.imread(io.BytesIO(page.ask("tiff", settings=settings, index=3)))
    assert np.array_equal(saved, shown)


def test_a_cone_and_the_pictures_beside_it(view):
    beam = ("--source-to-axis", "0.2m", "--pixel-size", "1mm")
    page = view(simulate("--full-turn", *beam), *beam, "--device", "cpu")
    shown, facts = page.picture(index=9)
    assert page.run(output="out.npy")["result"] == "out.npy has 12 slices of 64 by 64."
    assert np.array_equal(shown, np.load("out.npy")[9])
    assert facts["found"]["direction"] == "forward"
    assert not facts["is_preview"]
    assert page.picture(settings={"method": "sirt", "iterations": 1})[1]["is_preview"]
    page.picture(index=9)
    projection, sinogram = (
        page.picture("projection", index=5)[0],
        page.picture("sinogram", index=9)[0],
    )
    assert np.array_equal(projection[9], sinogram[5])
    assert page.picture("flat", side=32)[0].shape == (6, 32)


def test_a_scan_that_is_replaced_is_opened_again(view):
    page = view(simulate(), "--device", "cpu")
    assert page.picture()[1]["center"] == pytest.approx(33.2, abs=0.3)
    command("simulate", "-o", "scan.h5", "--width=64", "--rows=12", "--center=29", "--overwrite")
    assert page.picture()[1]["center"] == pytest.approx(29, abs=0.3)


def test_a_given_centre_answers_a_search_that_failed(view):
    page = view(simulate(), "--device", "cpu", "--projections", "0:30")
    for center, is_told in (None, True), (33, False):
        warnings = page.picture(settings={"center": center})[1]["warnings"]
        assert any("axis was not found" in text for text in warnings) == is_told


def test_a_cancelled_job_goes_on_even_where_it_may_replace(view):
    command("simulate", "-o", "scan.h5", "--width=64", "--rows=400", "--angles=90")
    page = view("scan.h5", "--device", "cpu", "--memory", "4MiB")
    job = {"settings": {"method": "sirt", "iterations": 20}, "output": "out", "overwrite": True}
    page.json("run", **job)
    while len(written := sorted(Path().glob("out*/**/slice_*.tif"))) < 40:
        time.sleep(0.01)
    page.json("cancel")
    while (state := page.json("status")["job"])["is_running"]:
        time.sleep(0.01)
    assert "cancelled" in state["result"]
    made = written[0].stat().st_mtime_ns
    assert "400 slices" in page.run(**job)["result"]
    assert Path("out", written[0].name).stat().st_mtime_ns == made


def test_only_the_page_with_the_token_is_let_in(view):
    page = view(simulate(), "--device", "cpu")
    assert page.address.hostname == "127.0.0.1"
    home = f"/?{page.address.query}"
    status, _, headers = page.send("GET", home)
    cookie = headers["Set-Cookie"].split(";")[0]
    assert status == page.send("GET", "/main.mjs", Cookie=cookie)[0] == 200
    assert page.send("GET", home, Host="localhost:9")[0] == 200
    for path in ("/", "/main.mjs", "/?token=", home[:-1], home + "0"):
        assert page.send("GET", path)[0] == 403
    for header in (
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert page.send("POST", "/start", "{}", Cookie=cookie, **header)[0] == 403
    assert page.send("GET", "/../scan.h5", Cookie=cookie)[0] == 404
    assert page.send("POST", "/start", " " * 70_000, Cookie=cookie)[0] == 413
    assert page.send("POST", "/start", Cookie=cookie, **{"Content-Length": str(10**18)})[0] == 413
    assert page.send("POST", "/slice", "[", Cookie=cookie)[0] == 400
    for source in ("../../*.h5", "/etc/hosts", "/etc/hosts::/data", "new/../../a.h5::/data"):
        assert "beneath" in page.json("slice", 422, settings={"flats": source})["error"]
    for name in ("input", "preview"):
        assert "cannot set" in page.json("slice", 422, settings={name: "other.h5"})["error"]
    assert "`center`" in page.json("slice", 422, settings={"center": "x"})["error"]


def test_it_writes_only_beneath_its_folder_and_replaces_nothing_unasked(
    view, tmp_path, monkeypatch
):
    Path("here").mkdir()
    Path("here/link").symlink_to(tmp_path)
    monkeypatch.chdir("here")
    page = view(simulate(), "--device", "cpu", "-o", "../named.npy")
    for output in ("../a.npy", str(tmp_path / "a.npy"), "link/a.npy", "new/../../a.npy", ".", ""):
        assert "beneath" in page.json("run", 422, output=output)["error"]
    assert page.run(output="../named.npy")["error"] is None
    first = np.load("../named.npy")
    assert "overwrite" in page.run(output="../named.npy", settings={"filter": "hann"})["error"]
    assert "never overwritten" in page.run(output="scan.h5", overwrite=True)["error"]
    assert np.array_equal(np.load("../named.npy"), first)
    assert (
        page.run(output="../named.npy", settings={"filter": "hann"}, overwrite=True)["error"]
        is None
    )
    assert not np.array_equal(np.load("../named.npy"), first)


def test_a_job_is_cancelled_and_ctrl_c_leaves_nothing(view):
    page = view("--device", "cpu")
    assert page.picture()[1]["center"] == pytest.approx(197.3, abs=0.3)
    page.json("run", output="out", settings={"method": "sirt", "iterations": 100_000})
    assert "whole volume" in page.json("slice", 422)["error"]
    page.json("cancel")
    while (job := page.json("status")["job"])["is_running"]:
        time.sleep(0.05)
    assert "cancelled" in job["result"]
    if os.name == "posix":
        page.process.send_signal(signal.SIGINT)
        assert page.process.wait(60) == 0
        assert not list(Path().glob(".backray-view*"))
        assert not Path("out").exists()


def test_the_page_spares_the_users_files_and_makes_no_folder_of_a_tilde(view):
    page = view(simulate(), "--device", "cpu")
    Path("v.npy.json").write_text('{"mine": 1}')
    assert "overwrite" in page.run(output="v.npy")["error"]
    assert Path("v.npy.json").read_text() == '{"mine": 1}'
    assert "~" in page.run(output="~/vol")["error"]
    assert not Path("~").exists()


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing(view, name):
    page = view("--device", "cpu")
    page.picture()
    assert list(Path().glob(".backray-view*"))
    page.process.send_signal(getattr(signal, name))
    assert page.process.wait(60) == 0
    assert not list(Path().iterdir())


def test_idle_connections_shut_nobody_out_and_close_in_silence(view):
    page = view(simulate(), "--device", "cpu")
    idle = [
        socket.create_connection((page.address.hostname, page.address.port), 60) for _ in range(100)
    ]
    assert page.send("GET", f"/?{page.address.query}")[0] == 200
    assert idle[-1].recv(100) == b""
    for connection in idle:
        connection.close()


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for xdg-open")
def test_the_browser_gets_the_token_from_a_private_file(tmp_path):
    opener = tmp_path / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$@" > asking && mv asking asked\n')
    opener.chmod(0o755)
    line, path = [BINARY, "view", simulate(), "--device", "cpu"], f"{tmp_path}:{os.environ['PATH']}"
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, text=True, env=os.environ | {"PATH": path}
    ) as page:
        address = page.stdout.readline().strip()
        for _ in range(600):
            time.sleep(0 if Path("asked").exists() else 0.1)
        try:
            file = Path(Path("asked").read_text().strip())
            assert address.split("=")[-1] not in str(file)
            assert address in file.read_text()
            assert file.stat().st_mode & 0o077 == 0
        finally:
            page.terminate()
    assert not file.exists()


def test_a_scan_that_cannot_be_read_gets_no_page():
    assert "absent.h5" in refusal("view", "absent.h5", "--no-open")
