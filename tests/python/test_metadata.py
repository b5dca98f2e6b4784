"""What a file says that changes its slices is applied, or else the scan is refused."""

import shlex

import numpy as np
import pytest

import backray
from beamline import (
    BEAM,
    COUNTS,
    DARK,
    DARKS,
    DEGREES,
    DRIFTED,
    FLATS,
    LIGHT,
    ROWS,
    WIDTH,
    depth,
    drifting,
    exchange,
    fields,
    frames,
    hdf5,
    nxtomo,
    right,
    said,
)
from support import error, info, refusal, refused

FLAT_FIELDS = "process/acquisition/flat_fields"
DETECTOR = "instrument/detector"
NOTHING = np.zeros((1, ROWS, WIDTH), "u2")
DOSE = np.random.default_rng(0).uniform(0.6, 1, 120)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_exposure_times(device):
    times = (np.r_[[100] * 8, 400 * DOSE], "ms")
    scan = nxtomo(
        frames(2 * DOSE[:, None] * LIGHT), fields(BEAM / 2), {f"{DETECTOR}/count_time": times}
    )
    text = right(scan, device=device)
    assert "exposure times" in text
    assert "warning" not in text
    right(scan, "--bin", "1", "--air-columns", "0:10", device=device)
    read = backray.read(scan)
    assert error(backray.normalize(read.projections, read.flats, read.darks)[:, 0], depth()) < 0.01


@pytest.mark.parametrize(("word", "factor"), [("Different", 4), ("Same", 1)])
def test_the_flats_exposure_in_data_exchange(word, factor):
    times = {
        f"measurement/{DETECTOR}/exposure_time": [0.4],
        f"{FLAT_FIELDS}/flat_exposure_time": [0.1],
        f"{FLAT_FIELDS}/different_flat_exposure": [word.encode()],
    }
    right(exchange(flats=fields(BEAM / factor), more=times))


@pytest.mark.parametrize("unit", [None, "counts", "mA"])
def test_a_monitor_counts_the_exposure_once(unit):
    times = np.r_[[0.1] * 8, [0.2] * 120]
    rate = np.r_[[0] * 4, [1] * 4, DOSE]
    more = {
        f"{DETECTOR}/count_time": times,
        "control/data": (rate * (1 if unit == "mA" else times), unit),
    }
    assert "beam monitor" in right(nxtomo(frames(DOSE[:, None] * LIGHT), fields(BEAM / 2), more))


def test_a_monitor_that_saw_the_beam_go_and_one_that_is_wrong():
    dose = np.where(np.arange(120) == 50, 0, DOSE)
    scan = nxtomo(frames(dose[:, None] * LIGHT), more={"control/data": np.r_[[1] * 8, dose]})
    assert "frames 58 " in right(scan, limit=0.03)
    for counts in (np.r_[[1] * 8, DOSE], np.r_[[1] * 8, dose > 0], DOSE[:7]):
        assert "passed over" in right(nxtomo(more={"control/data": counts * 1.0}))


def test_levels_in_place_of_darks_and_flats():
    dark = {"process/acquisition/dark_fields/dark_field_value": [DARK]}
    assert "dark_field_value" in right(
        exchange(frames(LIGHT / 8), fields(BEAM / 8), NOTHING, more=dark)
    )
    even = frames(LIGHT / BEAM * 3000)
    right(exchange(even, NOTHING, NOTHING, more=dark | {f"{FLAT_FIELDS}/flat_field_value": [3100]}))
    # Real frames come first.
    assert "value" not in right(exchange(more={key: [9] for key in dark}))


@pytest.mark.parametrize(
    "more",
    [{"exchange/theta_white": [0] * 4 + [180] * 4}, {f"{FLAT_FIELDS}/flat_field_mode": "Both"}],
)
def test_flats_that_the_file_says_are_from_both_ends(more):
    flats = np.concatenate([fields(drifting(0)), fields(drifting(1))])
    assert "warning" not in right(exchange(DRIFTED, flats, more=more))


@pytest.mark.parametrize("name", ["pixel_mask", "pixel_mask_2"])
def test_a_pixel_mask(name):
    data, mask = COUNTS.copy(), np.full((ROWS, WIDTH), 1 << 31, "u4")
    data[..., 45] //= 2
    mask[:, 45] |= 4
    assert "720 bad pixels" in right(nxtomo(data, more={f"{DETECTOR}/{name}": mask}), limit=0.03)
    assert "another shape" in refused(nxtomo(more={f"{DETECTOR}/{name}": mask[:2]}))


def test_a_mask_for_each_frame():
    data, mask = COUNTS.copy(), np.zeros((128, ROWS, WIDTH), "u4")
    data[30:50, :, 45] //= 4
    mask[38:58, :, 45] = 4
    assert "120 bad pixels" in right(nxtomo(data, more={f"{DETECTOR}/pixel_mask": mask}))


MOVING = np.linspace(0, 1, 128)
PIXEL = {f"{DETECTOR}/x_pixel_size": (10, "um")}


@pytest.mark.parametrize(
    ("path", "matters", "does_not"),
    [
        (f"{DETECTOR}/polar_angle", (3, "deg"), (0, "deg")),
        (f"{DETECTOR}/x_pixel_offset", MOVING**2, MOVING),
        (f"{DETECTOR}/countrate_correction_lookup_table", MOVING, 0 * MOVING),
    ],
)
def test_nxtomo_fields_that_cannot_be_applied_are_refused(path, matters, does_not):
    assert path in refused(nxtomo(more=PIXEL | {path: matters}))
    assert "warning" not in right(nxtomo(more=PIXEL | {path: does_not}))


def test_a_climb_that_is_too_steep_for_a_helix_is_refused():
    path, parked = "sample/y_translation", np.r_[[5] * 8, 0 * MOVING[8:]]
    assert "leaves voxels unseen" in refused(nxtomo(more=PIXEL | {path: (MOVING, "mm")}))
    assert "warning" not in right(nxtomo(more=PIXEL | {path: (parked, "mm")}))


def test_pixels_that_are_not_square():
    assert "square" not in right(nxtomo(more=PIXEL | {f"{DETECTOR}/y_pixel_size": (0.01, "mm")}))
    scan = nxtomo(more=PIXEL | {f"{DETECTOR}/y_pixel_size": (20, "um")})
    for given in ({}, {"pixel_size": 3e-6}):
        summary = backray.recon(scan, "tall.npy", device="cpu", overwrite=True, **given)
        assert summary.shape == (2 * ROWS, WIDTH, WIDTH)


def test_a_detector_that_moves_matters_only_in_a_cone():
    more = PIXEL | {f"{DETECTOR}/distance": (1 + MOVING, "m")}
    right(nxtomo(more=more))
    assert "changes the cone" in refused(
        nxtomo(more=more | {"instrument/source/distance": (1, "m")})
    )


def test_a_saturation_value():
    assert "saturated at 19000" in said(nxtomo(more={f"{DETECTOR}/saturation_value": 19000}))


def test_data_exchange_fields_of_tomoscan():
    assert "helical" in refused(exchange(more={"process/acquisition/scan_type": "Helical"}))
    angle = {"measurement/instrument/sample_motor_stack/setup/lamino_angle": 20.0}
    assert info(exchange(more=angle))["geometry"]["lamino"] == 20
    later = {"exchange/data_dark_post": DARKS + 300}
    right(exchange(COUNTS + 150, FLATS + 150, DARKS, more=later))


def test_energies_and_distances():
    instrument = {
        "sample_motor_stack/detector_distance": (50, "mm"),
        "detector/actual_pixel_size_x": 1.3e-6,
        "monochromator/energy": 20e3 * 1.602176634e-19,
    }
    found = info(
        exchange(more={f"measurement/instrument/{path}": own for path, own in instrument.items()})
    )
    assert [found[key] for key in ("distance", "pixel_size", "energy")] == pytest.approx(
        [0.05, 1.3e-6, 20]
    )
    # No pixel is 0.69 m wide.
    assert (
        info(exchange(more={"measurement/instrument/objective/resolution": 0.69}))["pixel_size"]
        is None
    )
    for name, value in [("energy", (20, "keV")), ("wavelength", (0.61992, "angstrom"))]:
        scan = nxtomo(more={f"sample/beam/incident_{name}": value})
        assert info(scan)["energy"] == pytest.approx(20, rel=1e-4)


def test_advice_opens_the_scan_or_is_not_given():
    parts = {"my scan/it's $data": COUNTS, "my scan/flat (a)": FLATS, "my scan/dark": DARKS}
    line = refusal("info", hdf5("odd.h5", parts | {"my scan/rot;x": DEGREES}))
    right("odd.h5", *shlex.split(line.split("try: ")[1].split("; the candidates")[0]))
    for wrong in (
        parts,
        parts | {"theta": 0 * DEGREES},
        {"a": COUNTS, "ref": FLATS[:, :3], "theta": DEGREES},
    ):
        assert "try:" not in refusal("info", hdf5("odd.h5", wrong))


def test_masks_where_other_writers_keep_them():
    counts, mask = COUNTS.copy(), np.zeros(COUNTS.shape[1:], "u4")
    counts[..., 8], mask[:, 8] = 5000, 1
    right(exchange(counts, more={"measurement/instrument/detector/pixel_mask": mask}))
    right(nxtomo(counts, more={"instrument/detector/detectorSpecific/pixel_mask": mask}))
