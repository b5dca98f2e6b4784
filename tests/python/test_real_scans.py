import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from scipy.ndimage import (
    binary_erosion,
    binary_fill_holes,
    distance_transform_edt,
    map_coordinates,
    median_filter,
)

import backray
from support import command, error, info, refusal, refused


def center(*arguments):
    return json.loads(command("center", *arguments, "--json").stdout)["center"]


def doubts(*arguments):
    found = info(*arguments)["survey"]
    return found["warnings"] + list(found["mended"].values())


def test_the_survey_says_nothing_untrue(scans):
    assert doubts(scans / "tooth/tooth.h5") == []
    neutrons = scans / "sarepy/sinogram_360_neutron_image.tif"
    assert doubts(neutrons, "--angles", "0:360", "--endpoint", "--air-columns", "0:30") == []
    assert doubts(scans / "htc2022/sinogram.npy", "--input-kind", "attenuation") == []
    assert doubts(scans / "zeiss", "--air-columns", "0:5") == []
    # This scan's flat is brighter than its beam was.
    savu = (scans / "savu_tiff", "--angles", "-88.2:91.8", "--endpoint")
    [text] = doubts(*savu)
    assert "at worst 0.72" in text
    counts, flat, dark = (
        tifffile.imread(savu[0] / name)[:20].mean()
        for name in ("tiffs/raw_00000.tiff", "flat_00001.tiff", "dark_00001.tiff")
    )
    assert 0.65 < (counts - dark) / (flat - dark) < 0.75
    assert doubts(*savu, "--air-columns", "0:20") == []


def test_tooth(scans):
    scan = scans / "tooth/tooth.h5"
    found = info(scan)
    assert (found["shape"], found["flats"], found["darks"]) == ([181, 2, 640], [10], 10)
    assert 294.5 <= center(scan) <= 296.5
    command("recon", scan, "-o", "tooth", "--center", 295.6, "--preview", "tooth.png")
    assert Path("tooth/slice_00001.tif").exists()


def test_savu(scans):
    scan = scans / "savu_tiff"
    assert "111 angles for 91" in refused(scan)
    lines = (scan / "angles.txt").read_text().splitlines()
    Path("angles.txt").write_text("\n".join(lines[10:101]))
    assert 85 <= center(scan, "--angles", "angles.txt") <= 86.5
    assert "bad pixels" in command("recon", scan, "--angles", "angles.txt", "-o", "out.npy").stderr
    assert np.isfinite(np.load("out.npy")).all()
    with pytest.warns(backray.Notice, match="air_columns"):
        read = backray.read(scan, angles="-88.2:91.8", endpoint=True, rows=(67, 68))
    row = backray.normalize(read.projections, read.flats, read.darks, device="cpu")
    assert 85 <= backray.find_center(row, read.theta) <= 86.5


def test_k11(scans):
    scan = scans / "k11/k11-18014.nxs"
    options = refusal("info", scan).split("try: ")[1].split(";")[0].split()
    assert options[1::2] == [
        "/entry/imaging/data",
        "/entry/instrument/imaging/image_key",
        "/entry/imaging/gts_theta_value",
    ]
    found = info(scan, *options)
    assert (found["shape"], found["flats"], found["darks"]) == ([3001, 22, 26], [50, 50], 100)
    assert doubts(scan, *options) == []
    assert "--try" in refusal("center", scan, *options)
    command("recon", scan, *options, "-o", "out.npy", "--center", 12.5)
    assert np.isfinite(np.load("out.npy")).all()


def test_dangling(scans):
    assert "pco1-24888.hdf" in refused(scans / "nxtomo_dangling/24888.nxs")


def test_neutrons(scans):
    scan = (scans / "sarepy/sinogram_360_neutron_image.tif", "--angles", "0:360", "--endpoint")
    assert "--air-columns" in refused(*scan, "--as-given")
    assert 244 <= center(*scan, "--air-columns", "0:30") <= 246.25
    done = command("recon", *scan, "--air-columns", "0:30", "--rings", "-o", "out.npy")
    assert "214 bad pixels" in done.stderr


def calibrated(*arguments):
    found = json.loads(command("calibrate", *arguments, "--json").stdout)
    return {
        name: own["value"] if isinstance(own, dict) and "value" in own else own
        for name, own in found.items()
    }


def test_folders_of_frames_need_no_option(scans):
    found = calibrated(scans / "bones")
    assert (found["arc"], found["center"]) == pytest.approx((240, 75.1), abs=0.4)
    assert found["source_to_axis"] == pytest.approx(495, abs=25)
    assert (found["tilt"], found["shifts"], found["turns"]) == (0, [], [])
    found = calibrated(scans / "sarepy/sinogram_360_neutron_image.tif")
    assert found["arc"] == pytest.approx(360 * 459 / 458, abs=0.01)
    assert 244.5 <= found["center"] <= 245.75


def test_a_tilt_series_is_turned_and_aligned(scans):
    found = calibrated(next((scans / "haadf").glob("*.mrc")))
    assert found["horizontal"]
    assert 40 < np.ptp(np.array(found["shifts"])[:, 0]) < 65
    assert abs(found["tilt"]) < 4


def test_scans_that_need_nothing_keep_their_bits(scans):
    for scan in (
        (scans / "tooth/tooth.h5",),
        (scans / "dendrite/sinogram.npy", "--angles", "0:180", "--input-kind", "attenuation"),
    ):
        for name, options in ("found.npy", ()), ("given.npy", ("--as-given",)):
            command("recon", *scan, "-o", name, "--device", "cpu", "--overwrite", *options)
        assert np.array_equal(np.load("found.npy"), np.load("given.npy"))


@pytest.mark.parametrize("axis", [1, 2], ids=["above each other", "side by side"])
def test_a_real_scan_is_cut_and_joined_again(scans, axis):
    folder = scans / "savu_tiff"
    frames = np.array([tifffile.imread(path) for path in sorted(folder.glob("tiffs/*"))])
    flat, dark = (tifffile.imread(folder / f"{name}_00001.tiff")[None] for name in ("flat", "dark"))
    for name, kept in {"whole": slice(None), "a": slice(95), "b": slice(55, None)}.items():
        for suffix, values in {"": frames, "_flat": flat, "_dark": dark}.items():
            np.save(name + suffix, np.swapaxes(np.swapaxes(values, 0, axis)[kept], 0, axis).copy())
    given = ("--flats", "{name}_flat.npy", "--darks", "{name}_dark.npy", "--device", "cpu")
    given += ("--angles=-88.2:91.8", "--endpoint", "--as-given", "--center", 85.8)
    command("recon", "whole.npy", "-o", "one.npy", *given)
    command("recon", "b.npy", "a.npy", "--stitch", "-o", "joined.npy", *given)
    assert error(np.load("joined.npy"), np.load("one.npy")) < 0.01


def test_the_molar_is_flattened_for_slicer(scans):
    def cupping(name):
        slices = nibabel.load(name).get_fdata().T[66:75]
        solid = slices > 0.5 * np.percentile(slices, 97)
        depth = np.array([distance_transform_edt(binary_fill_holes(own)) for own in solid])
        inner = np.array([binary_erosion(own, iterations=2) for own in solid])
        return 1 - slices[inner & (depth > 8)].mean() / slices[inner & (depth <= 3)].mean()

    line = ("recon", scans / "molar", "--device", "cpu", "-o")
    assert "--beam-hardening auto" in command(*line, "plain.nii").stderr
    command(*line, "flat.nii", "--beam-hardening", "auto")
    assert abs(cupping("flat.nii")) < cupping("plain.nii") / 3


def test_wide_rings_are_named_and_removed(scans):
    def rings(name):
        radii, turns = (
            np.arange(4, 554),
            np.add.outer([0, np.pi], np.linspace(0.15, np.pi - 0.15, 300)),
        )
        places = [629.5 + radii * wave(turns[..., None]) for wave in (np.sin, np.cos)]
        polar = map_coordinates(np.load(name)[0], places, order=1)
        return np.median(polar - median_filter(polar, (1, 1, 61), mode="nearest"), 1).std()

    line = ("recon", scans / "dendrite/sinogram.npy", "--angles", "0:180", "--center", 629.1)
    line += ("--input-kind", "attenuation", "--as-given", "--device", "cpu", "-o")
    assert "--rings" in command(*line, "plain.npy").stderr
    command(*line, "clean.npy", "--rings")
    assert rings("clean.npy") < rings("plain.npy") / 3
