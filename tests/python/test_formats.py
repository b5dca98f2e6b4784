"""FITS, IMAT's folders and MRC, as their usual libraries write them."""

import struct
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import tifffile
from astropy.io import fits

import backray
from beamline import BEAM, DARKS, DEGREES, FLATS, LIGHT, depth, fields, frames, right
from beamline import COUNTS as FRAMES
from support import info, refused

VALUES = np.random.default_rng(0).integers(0, 120, (5, 4, 7))
TILTS = [-60.5, -30, 0, 31.25, 60]


def stored(source, **options):
    return backray.read(source, input_kind="attenuation", **options).projections


@pytest.mark.parametrize("kind", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("place", ["primary", "extension", "files"])
def test_fits_of_every_type(kind, place):
    values = (
        VALUES * (500 if kind[1] > "1" and kind != "i2" else 1) - 9 * (kind[0] != "u")
    ).astype(kind)
    if place == "files":
        Path("scan").mkdir()
        for number, image in enumerate(values):
            fits.writeto(f"scan/p_{number}.fits", image)
    elif place == "primary":
        fits.writeto("scan", values, fits.Header([(f"K{k}", "END") for k in range(80)]))
    else:
        fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(values)]).writeto("scan")
    assert np.array_equal(stored("scan"), values)


def test_fits_is_scaled_and_its_odd_cards_are_passed_over():
    image = fits.PrimaryHDU(VALUES * 0.25 + 1000)
    image.scale("int16", bscale=0.25, bzero=1000)
    image.header["REMARK"] = "x"
    image.writeto("a.fits")
    raw = Path("a.fits").read_bytes()
    at = raw.index(b"REMARK")
    Path("a.fits").write_bytes(raw[:at] + b"HIERARCH a/b = 'it's \xb5".ljust(80) + raw[at + 80 :])
    assert np.array_equal(stored("a.fits"), VALUES * 0.25 + 1000)


def test_fits_that_cannot_be_read_says_why():
    fits.writeto("cut.fits", VALUES)
    Path("cut.fits").write_bytes(Path("cut.fits").read_bytes()[:3000])
    assert "truncated" in refused("cut.fits")
    fits.CompImageHDU(VALUES.astype("i2")).writeto("packed.fits")
    assert "funpack" in refused("packed.fits")


DOSES = np.random.default_rng(1).uniform(0.8, 1.2, 120)


@pytest.mark.parametrize(
    ("separator", "log"), [("   ", "scan/Tomo.txt"), (",", "scan/tomo/Tomo_log.csv")]
)
@pytest.mark.parametrize("write", [fits.writeto, tifffile.imwrite])
def test_imat_folders_take_angles_and_doses_from_the_log(separator, log, write):
    order = np.arange(120) * 49 % 120
    end = "fits" if write is fits.writeto else "tif"
    folders = {
        "tomo": frames(LIGHT[order] * DOSES[:, None]),
        "Flat_Before": FLATS,
        "Flat_After": fields(BEAM),
        "Dark_Before": DARKS,
        "180deg": FRAMES[:1],
    }
    for folder, images in folders.items():
        Path("scan", folder).mkdir(parents=True)
        for number, image in enumerate(images):
            angle = f"_{DEGREES[order[number]]}" if folder == "tomo" else ""
            write(f"scan/{folder}/IMAT7_{folder}{angle}_{number:04}.{end}", image)
    counts = np.r_[0, np.cumsum(DOSES * 1e5)].round()
    parts = "Sun Feb 10 00:22:04 2019|Projection:  {}  angle: {}|"
    parts += "Monitor 3 before:  {:.0f}|Monitor 3 after:  {:.0f}"
    lines = (parts.format(k, DEGREES[order[k]], *counts[k : k + 2]) for k in range(120))
    Path(log).write_text("\r\n".join(lines).replace("|", separator))
    for source in ("scan", "scan/tomo"):
        assert "beam monitor" in right(source, limit=0.03)
        assert (info(source)["flats"], info(source)["darks"]) == ([4, 4], 4)
    Path("scan/tomo").rename("scan/GRtomo")
    for source in ("scan", "scan/GRtomo"):
        assert "beam monitor" in right(source, limit=0.03)


def mrc(values=VALUES.astype("i2"), name="a.mrc"):  # noqa: B008
    mrcfile.write(name, values, overwrite=True, voxel_size=3.5)
    return name


@pytest.mark.parametrize("kind", ["i1", "i2", ">i2", "u2", "f2", "f4", ">f4"])
def test_mrc_of_every_type(kind):
    values = (VALUES - 9 * ("u" not in kind)).astype(kind)
    assert np.array_equal(stored(mrc(values)), values)
    assert backray.read("a.mrc").pixel_size == pytest.approx(3.5e-10)


def tilts(source="a.mrc"):
    return np.degrees(backray.read(source).theta)


MDOC = "PixelSpacing = 3.5\n\n[T = SerialEM: tilt axis angle = 85.3]\n" + "".join(
    f"\n[ZValue = {k}]\nTiltAngle = {tilt}\nStagePosition = 1 2\n" for k, tilt in enumerate(TILTS)
)
LINES = "".join(f" {tilt:7.2f}\n" for tilt in TILTS)


@pytest.mark.parametrize(
    ("name", "text"), [("a.rawtlt", LINES), ("a.tlt", LINES), ("a.mrc.mdoc", MDOC)]
)
def test_mrc_takes_its_angles_from_beside_it(name, text):
    assert "angles" in refused(mrc(), "--input-kind", "attenuation")
    Path(name).write_text(text)
    assert tilts() == pytest.approx(TILTS)
    Path(name).rename("other" + name)
    assert np.degrees(backray.read("a.mrc", angles="other" + name).theta) == pytest.approx(TILTS)


@pytest.mark.parametrize(
    ("counts", "record"),
    [
        ((0, 32), lambda tilt: struct.pack("<f124x", tilt)),
        ((8, 3), lambda tilt: struct.pack("<h6x", round(100 * tilt))),
    ],
    ids=["FEI", "SerialEM"],
)
def test_mrc_takes_its_angles_from_its_records(counts, record):
    raw, records = bytearray(Path(mrc()).read_bytes()), b"".join(map(record, TILTS))
    struct.pack_into("<i", raw, 92, len(records))
    struct.pack_into("<2h", raw, 128, *counts)
    Path("a.mrc").write_bytes(raw[:1024] + records + raw[1024:])
    assert tilts() == pytest.approx(TILTS)
    assert np.array_equal(stored("a.mrc"), VALUES)


def test_a_tilt_series_is_reconstructed_about_a_horizontal_axis():
    mrc(np.repeat(depth()[:, :, None], 3, 2).astype("f4"), "a.st")
    np.savetxt("a.tlt", DEGREES)
    right("a.st", "--input-kind", "attenuation", "--axis", "horizontal", "--units", "pixel")


def test_the_real_tilt_series(scans):
    (path,) = (scans / "haadf").glob("*.mrc")
    scan = backray.read(path, axis="horizontal")
    assert scan.projections.shape == (77, 48, 256)
    assert np.degrees(scan.theta[[0, -1]]) == pytest.approx([-76, 76], abs=0.1)
    assert scan.pixel_size == pytest.approx(3.36e-9, rel=0.01)
    last = np.frombuffer(path.read_bytes()[-2 * 256 * 48 :], "<i2").reshape(256, 48)
    assert np.array_equal(scan.projections[-1], last.T)
