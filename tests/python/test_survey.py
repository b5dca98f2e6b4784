"""Values that are not what they are taken for, and clean ones that must get no warning."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import backray
from beamline import (
    AXIS,
    BEAM,
    COUNTS,
    DARKS,
    DEGREES,
    DRIFTED,
    FLATS,
    LIGHT,
    WIDTH,
    depth,
    drifting,
    exchange,
    fields,
    frames,
    nxtomo,
    right,
    said,
)
from support import command, discs, error, info, refusal, refused

PLAIN = ("--angles", "0:180", "--input-kind")


def survey(*arguments):
    return info(*arguments)["survey"]


def plate(degrees):
    return discs(WIDTH, np.radians(degrees), [(x, 0, 3, 0.1) for x in range(-90, 91, 3)])


GOLDEN = np.arange(120) * 111.246 % 180
CLEAN = {
    "discs": (depth(), DEGREES),
    "golden angles": (depth(GOLDEN), GOLDEN),
    "a whole turn": (depth(2 * DEGREES), 2 * DEGREES),
    "wider than the view": (discs(WIDTH, np.radians(DEGREES), [(3, 0, 90, 0.006)]), DEGREES),
    "opaque": (40 * depth(), DEGREES),
    "faint": (depth() / 100, DEGREES),
    "a plate": (plate(DEGREES), DEGREES),
    "leaving the view": (discs(WIDTH, np.radians(DEGREES), [(60, 0, 2, 0.2)]), DEGREES),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_scan_gets_no_word(name):
    lines, degrees = CLEAN[name]
    random = np.random.default_rng(0)
    for beam in (BEAM, BEAM / 100):
        light, flats = beam * np.exp(-lines), np.tile(beam, (10, 1))
        scan = exchange(*(frames(random.poisson(own)) for own in (light, flats)), degrees=degrees)
        found = info(scan)
        assert found["assumptions"] + found["survey"]["warnings"] == []
        assert (found["shape"][0], found["flats"], found["survey"]["mended"]) == (120, [10], {})
    for kind, values in ("attenuation", 300 * lines), ("transmission", np.exp(-lines)):
        np.save("scan.npy", values)
        np.save("angles.npy", degrees)
        assert survey("scan.npy", "--angles", "angles.npy", "--input-kind", kind)["warnings"] == []


def test_a_simulated_scan_gets_no_word():
    shape = ("--width", 64, "--rows", 12, "--angles", 90)
    command("simulate", "-o", "scan.h5", *shape, "--noise", "--stripes", "--zingers", "--fringes")
    assert "warning" not in command("recon", "scan.h5", "-o", "out", "--device", "cpu").stderr


@pytest.mark.parametrize("share", [0, 0.3, 1.6])
@pytest.mark.parametrize("lost", [[0], [70, 71, 72], [5, 40, 41, 119]])
def test_frames_unlike_the_rest_are_left_out(lost, share):
    light = LIGHT.copy()
    light[lost] *= share
    text = right(nxtomo(frames(light)), limit=0.1)
    assert f"frames {lost[0] + 8}" in text
    assert "left out" in text
    found = np.load("out.npy")
    record = json.loads(Path("out.npy.json").read_text())
    assert record["scan"]["survey"]["left_out"] == [number + 8 for number in lost]
    # It is the scan that never had them.
    said(nxtomo(frames(light)), "--skip", ",".join(str(number + 8) for number in lost))
    assert np.allclose(found, np.load("out.npy"), atol=1e-7)


def test_a_beam_that_is_lost_for_long_and_a_sample_that_is_away():
    light = LIGHT.copy()
    light[50:] = 0
    assert survey(exchange(frames(light)))["left_out"] == list(range(50, 120))
    faint = BEAM * np.exp(-depth() / 10)
    faint[30:33] = BEAM
    assert survey(exchange(frames(faint)))["left_out"] == [30, 31, 32]
    assert "frames 30 to 32" in command("info", "scan.h5").stdout


def test_a_lasting_step_is_doubtful_and_its_option_mends_it():
    light = LIGHT.copy()
    light[80:] *= 0.7
    assert "frames 80 to 119 are abruptly" in said(exchange(frames(light)), "--as-given")
    assert "warning" not in right("scan.h5", "--air-columns", "0:10")
    assert "warning" not in right("scan.h5")


def test_decisions_do_not_depend_on_the_rows_or_the_shard():
    light = LIGHT.copy()
    light[[7, 90]] = 0
    said(exchange(frames(light)))
    whole = np.load("out.npy")
    said("scan.h5", "--rows", "0:1")
    assert np.array_equal(np.load("out.npy"), whole[:1])
    for shard in ("0/2", "1/2"):
        line = ("-o", "out.zarr", "--device", "cpu", "--center", 49.2, "--shard", shard)
        assert "frames 7, 90 " in command("recon", "scan.h5", *line).stderr
    with pytest.warns(backray.Notice, match="frames 7, 90"):
        assert len(backray.read("scan.h5").theta) == 118


def test_flats_and_darks_unlike_the_rest_are_left_out():
    flats, darks = fields(BEAM, 7), fields(0 * BEAM, 5)
    flats[0], flats[4], darks[2] = DARKS[0], COUNTS[0], FLATS[0] // 2
    text = right(exchange(flats=flats, darks=darks))
    assert "flats 0, 4 are unlike" in text
    assert "darks 2 are" in text


def test_two_series_in_one_stack_of_flats():
    flats = np.concatenate([fields(drifting(0)), fields(drifting(1))])
    assert "2 series" in right(exchange(DRIFTED, flats))


@pytest.mark.parametrize("factor", [0.25, 0.8, 1.3, 4])
def test_air_far_from_one(factor):
    scan = exchange(frames(LIGHT * min(factor, 1)), fields(BEAM / max(factor, 1)))
    assert "--air-columns" in said(scan, "--as-given")
    assert "the frames show air" in right(scan)
    assert survey(scan)["air"] == pytest.approx(factor, rel=0.01)
    assert "warning" not in right(scan, "--air-columns", "0:10")


def test_a_beam_that_fades_and_values_of_another_kind():
    fading = exchange(frames(np.linspace(1, 0.7, 120)[:, None] * LIGHT))
    assert "to 119" in said(fading, "--as-given")
    assert "warning" not in right(fading)
    for values, kind, option in [
        (100 * np.exp(-depth()), "transmission", "--air-columns"),
        (depth() + 0.5, "attenuation", "--air-columns"),
    ]:
        np.save("scan.npy", values)
        assert option in said("scan.npy", *PLAIN, kind, "--as-given")
        assert "warning" not in right("scan.npy", *PLAIN, kind)
    for values, kind, option in [
        (np.exp(-depth()), "attenuation", "--input-kind"),
        (LIGHT, "attenuation", "--input-kind"),
        (depth(), "transmission", "--input-kind attenuation"),
    ]:
        np.save("scan.npy", values)
        assert option in refused("scan.npy", *PLAIN, kind)


@pytest.mark.parametrize("most", [4095, 65535])
def test_saturation(most):
    data, flats = (np.minimum(own * (most / 18500), most).astype("u2") for own in (COUNTS, FLATS))
    assert f"saturated at {most}" in said(exchange(data, flats))
    assert survey("scan.h5")["masked_pixels"] == 0


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize(("dtype", "gap"), [("u2", np.s_[24:25]), ("u4", np.s_[3:15])])
def test_gaps_between_modules(dtype, gap, device):
    data, flats = COUNTS.astype(dtype), FLATS.astype(dtype)
    for own in (data, flats):
        own[..., gap] = own[:, 2:4] = np.iinfo(dtype).max
    text = right(exchange(data, flats), limit=0.03, device=device)
    width = gap.stop - gap.start
    assert f"{4 * width + 2 * WIDTH} of the detector's pixels" in text
    assert f"{120 * 6 * width} bad pixels were filled" in text
    assert "rows 2 to 3" in text
    assert "saturated" not in text


def test_a_gap_with_no_flats():
    data = frames(20000 * np.exp(-depth()))
    data[..., 30:32] = 65535
    np.save("scan.npy", data - 100 * (data < 65535).astype("u2"))
    right("scan.npy", "--angles", "0:180", "--air-columns", "0:10", limit=0.03)


@pytest.mark.parametrize("kind", ["counts", "transmission", "attenuation"])
@pytest.mark.parametrize("fill", [0, 1, 777, np.nan])
@pytest.mark.parametrize("storage", ["chunks", "contiguous", "npy"])
def test_frames_that_were_never_written(kind, fill, storage):
    lines = {"counts": LIGHT + 100, "transmission": np.exp(-depth()), "attenuation": depth()}[kind]
    values = np.repeat(lines[:, None], 6, 1).astype("f4")
    with h5py.File(exchange(), "a") as file:
        del file["exchange/data"]
        chunks = (1, 6, WIDTH) if storage == "chunks" else None
        data = file.create_dataset(
            "exchange/data", values.shape, "f4", chunks=chunks, fillvalue=fill
        )
        data[:40], data[45:100], data[101:] = values[:40], values[45:100], values[101:]
        np.save("scan.npy", data)
    options = ("--input-kind", kind, *(("--data", "scan.npy") if storage == "npy" else ()))
    line = refused("scan.h5", *options)
    assert "frames 40 to 44, 100 " in line
    assert "--skip 40:45,100" in line
    right("scan.h5", *options, "--skip", "40:45,100", limit=0.15)


def test_rows_that_were_never_written():
    with h5py.File(exchange(), "a") as file:
        del file["exchange/data"]
        data = file.create_dataset(
            "exchange/data", COUNTS.shape, "u2", chunks=(120, 1, WIDTH), fillvalue=9000
        )
        data[:, 1:] = COUNTS[:, 1:]
    assert "never written, from row 0" in refused("scan.h5")


def test_several_half_turns():
    for degrees in (np.arange(120) * 6.0, np.tile(np.arange(60) * 3.0, 2)):
        scan = exchange(frames(BEAM * np.exp(-depth(degrees))), degrees=degrees)
        assert "half turns, which are averaged" in said(scan)
    assert "half turns" not in right(scan, "--projections", "60:", degrees=degrees[60:])
    right(exchange(), "--projections", "0:120:3", degrees=DEGREES[::3])
    assert (
        backray.info("scan.h5", projections=slice(0, 60, 2), skip=[4, range(9)])["shape"][0] == 25
    )
    assert "--skip" in refused("scan.h5", "--skip", "120", status=2)


def noisy(light):
    return frames(light, noise=60)


def test_a_later_series_of_flats_with_the_sample_in_it():
    more = {"exchange/data_white_post": fields(LIGHT[-1])}
    assert "flats 4 to 7 are unlike the rest, and are left out" in right(exchange(more=more))


def test_two_series_of_different_lengths_in_one_stack():
    flats = np.concatenate([fields(drifting(0)[0], 3), fields(drifting(1)[0], 5)])
    assert "after the first 3" in right(exchange(DRIFTED, flats))


def test_a_stalled_detector():
    counts = noisy(LIGHT)
    counts[60:90] = counts[59]
    assert "frames 60 to 89 are copies" in said(exchange(counts))
    found = np.load("out.npy")
    said(exchange(noisy(LIGHT)), "--skip", "60:90")
    assert error(found, np.load("out.npy")) < 0.01


def test_frames_that_are_alike_in_most_rows_are_no_copies():
    values = np.repeat(discs(WIDTH, np.radians(DEGREES), [(0, 0, 30, 0.01)], AXIS)[:, None], 12, 1)
    values[:, 5] = 0.1 * depth()
    values[:60, 4::2] *= np.linspace(1, 1.1, 60)[:, None, None]
    np.save("a.npy", values)
    assert "copies" not in said("a.npy", *PLAIN, "attenuation")


def test_saturation_at_any_count():
    scan = exchange(np.minimum(noisy(LIGHT), 16000), np.minimum(FLATS, 16000))
    assert "saturated at 16000" in said(scan)


def test_gaps_of_a_12_bit_detector():
    counts, flats = frames(LIGHT / 10), fields(BEAM / 10)
    counts[..., 6:9] = flats[..., 6:9] = 4095
    assert "gaps" in right(exchange(counts, flats), limit=0.02)


def test_a_photon_counters_darks_are_not_taken_for_unwritten():
    darks = np.zeros_like(DARKS)
    darks[2, :, ::7] = 1
    right(exchange(COUNTS - 100, FLATS - 100, darks))


def test_an_infinite_pixel_is_only_a_bad_one():
    counts = COUNTS.astype("f4")
    counts[17, :, 40] = np.inf
    assert "6 bad pixels" in right(exchange(counts))


def test_the_advice_keeps_the_frames_that_have_the_sample():
    counts = frames(np.where(DEGREES[:, None] < 75, LIGHT, BEAM))
    assert "--skip 50:120" in said(exchange(counts))


def test_interlaced_turns_get_no_word():
    degrees = np.concatenate([DEGREES[k::3] for k in range(3)])
    assert "turns" not in right(exchange(frames(BEAM * np.exp(-depth(degrees))), degrees=degrees))


def test_unwritten_rows_that_the_survey_does_not_read():
    values = depth()[:, None] + np.random.default_rng(0).normal(0, 0.01, (120, 40, WIDTH))
    values[70:90, 38:] = 0
    np.save("a.npy", values.astype("f4"))
    line = ("recon", "a.npy", "-o", "v.npy", "--device", "cpu", *PLAIN, "attenuation")
    assert "holds only zeros" in refusal(*line)
    assert not Path("v.npy").exists()
    assert "taken as given" in said("a.npy", *PLAIN, "attenuation", "--rows", "0:30")
