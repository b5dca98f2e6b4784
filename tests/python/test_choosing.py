"""Which part of a scan is reconstructed, which way up, and how its frames are moved."""

from pathlib import Path

import numpy as np
import pytest

import backray
from beamline import (
    AXIS,
    BEAM,
    COUNTS,
    DARKS,
    DEGREES,
    FLATS,
    PARTS,
    WIDTH,
    depth,
    exchange,
    frames,
    right,
    said,
)
from support import discs, error, plain_fbp, refused


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_columns_are_as_a_narrower_detector(device):
    counts = COUNTS.copy()
    counts[..., :7] = 100
    said(exchange(counts), "--columns", "9:89", device=device)
    expected = plain_fbp(depth()[:, None, 9:89], DEGREES, AXIS - 9)[0]
    assert error(np.load("out.npy")[3], expected) < 0.01


def test_the_centre_counts_from_the_detectors_edge():
    found = backray.recon(exchange(), "out.npy", columns=(9, 89), device="cpu", progress=False)
    assert found.center == pytest.approx(AXIS, abs=0.2)
    assert np.array_equal(backray.read("scan.h5", columns=(9, 89)).projections, COUNTS[..., 9:89])
    assert "--columns" in refused("scan.h5", "--columns", "9:200", status=2)


def test_the_air_may_lie_outside_the_columns():
    flicker = np.random.default_rng(0).uniform(0.8, 1, (120, 1))
    said(
        exchange(frames(flicker * BEAM * np.exp(-depth()))),
        "--columns",
        "9:89",
        "--air-columns",
        "0:8",
    )
    assert (
        error(np.load("out.npy")[0], plain_fbp(depth()[:, None, 9:89], DEGREES, AXIS - 9)[0]) < 0.01
    )


def test_a_horizontal_axis():
    scan = exchange(*(own.transpose(0, 2, 1) for own in (COUNTS, FLATS, DARKS)))
    right(scan, "--axis", "horizontal", "--rows", "1:4")
    assert len(np.load("out.npy")) == 3
    assert np.array_equal(backray.read(scan, axis="horizontal").projections, COUNTS)


SHIFTS = np.random.default_rng(0).uniform(-3, 3, 120)


# Soft edges, so that what is left is the shifts' error and not the sampling's.
def soft(shifts):
    offsets = np.linspace(-1.5, 1.5, 13)

    def line(angle, shift):
        return np.mean([discs(WIDTH, [angle], PARTS, AXIS + shift + own)[0] for own in offsets], 0)  # noqa: E731

    return np.array([line(*pair) for pair in zip(np.radians(DEGREES), shifts, strict=True)])


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("method", ["direct", "fourier"])
def test_shifts_are_taken_out_to_a_fraction_of_a_pixel(device, method):
    scan, expected = (
        exchange(frames(BEAM * np.exp(-soft(SHIFTS)))),
        plain_fbp(soft(0 * SHIFTS)[:, None], DEGREES, AXIS)[0],
    )

    def left(shifts):
        np.savetxt("shifts.txt", shifts)
        said(scan, "--shifts", "shifts.txt", "--method", method, device=device)
        return error(np.load("out.npy")[2], expected)

    assert left(SHIFTS) < min(0.03, left(SHIFTS.round()))
    assert left(0 * SHIFTS) > 0.1


def test_shifts_down_move_the_rows_back():
    down = np.arange(120) % 3 - 1
    rows = np.arange(6) - down[:, None]
    np.save("a.npy", (1 + rows[..., None]) * depth()[:, None])
    Path("shifts.csv").write_text(
        "frame,y,x\n" + "".join(f"{k},{own},0\n" for k, own in enumerate(down))
    )
    said("a.npy", "--angles", "0:180", "--input-kind", "attenuation", "--shifts", "shifts.csv")
    assert error(np.load("out.npy")[2], plain_fbp(3 * depth()[:, None], DEGREES, AXIS)[0]) < 1e-3


def test_a_files_own_shifts_are_applied_and_named():
    scan = exchange(frames(BEAM * np.exp(-soft(SHIFTS))), more={"exchange/data_shift_x": SHIFTS})
    expected = plain_fbp(soft(0 * SHIFTS)[:, None], DEGREES, AXIS)[0]
    assert "moved back by scan.h5::/exchange/data_shift_x" in said(scan)
    assert error(np.load("out.npy")[2], expected) < 0.03
    said(scan, "--shifts", "none")
    assert error(np.load("out.npy")[2], expected) > 0.1
    np.savetxt("few.txt", SHIFTS[:7])
    assert "7 shifts for 120 projections" in refused(scan, "--shifts", "few.txt")


def test_a_scan_prints_in_a_few_lines():
    lines = repr(backray.read(exchange())).splitlines()
    assert len(lines) < 8
    assert "120 projections of 6 rows and 96 columns" in lines[1]
