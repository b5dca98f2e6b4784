"""PNG, BMP and JPEG, images stored another way up, and one dataset or extension a frame."""

import os
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, ImageOps

import backray
from support import (
    COUNTS,
    DARKS,
    DEGREES,
    FLATS,
    attenuation,
    check,
    command,
    info,
    plain_fbp,
    recon,
    refusal,
    refused,
)

BYTES = COUNTS.astype("u1")
pytestmark = pytest.mark.filterwarnings("ignore::backray.Notice")


def folder(images, end, name="p_{:03}", **options):
    Path("scan").mkdir(exist_ok=True)
    for number, image in enumerate(images):
        image.save(f"scan/{name.format(number)}.{end}", **options)
    return "scan"


def stored(source, **options):
    return backray.read(source, **options).projections


def palette(frame):
    """Its indices are not its greys."""
    image = Image.fromarray(255 - frame).convert("P")
    image.putpalette([255 - index for index in range(256) for _ in "rgb"])
    return image


@pytest.mark.parametrize(
    ("end", "make"),
    [
        ("png", Image.fromarray),
        ("PNG", palette),
        ("png", lambda frame: Image.fromarray(frame).convert("RGBA")),
        ("png", lambda frame: Image.fromarray(frame).convert("LA")),
        ("bmp", Image.fromarray),
        ("bmp", palette),
        ("bmp", lambda frame: Image.fromarray(frame).convert("RGB")),
    ],
)
def test_grey_pictures_of_8_bits(end, make):
    scan = folder(map(make, BYTES), end)
    assert np.array_equal(stored(scan, rows=(1, 4)), COUNTS[:, 1:4])
    assert (info(scan)["format"], info(scan)["dtype"]) == (end.upper(), "u8")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_pngs_of_16_bits_with_their_flats_and_darks(device):
    for name, frames in {"p": COUNTS, "flat": FLATS, "dark": DARKS}.items():
        folder(map(Image.fromarray, frames * 300), "png", name + "_{:03}")
    check(recon("scan", "--angles", "0:180", device=device))


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg(mode):
    scan = folder((Image.fromarray(frame).convert(mode) for frame in BYTES), "jpg", quality=95)
    decoded = [Image.open(path).convert("L") for path in sorted(Path(scan).iterdir())]
    assert np.abs(stored(scan) - np.array(decoded)).max() <= 1


@pytest.mark.parametrize("end", ["png", "bmp", "jpg"])
def test_a_picture_that_is_cut_short_or_coloured_is_refused(end):
    scan, path = folder(map(Image.fromarray, BYTES), end), Path(f"scan/p_007.{end}")
    os.truncate(path, path.stat().st_size - 40)
    assert f"{path.name}: it is truncated" in refused(scan, "--angles", "0:180", "--flats", 118)
    Image.fromarray(np.stack([BYTES[7], BYTES[7] // 2, BYTES[7]], 2)).save(path)
    assert f"{path.name}: it is a colour" in refused(scan, "--angles", "0:180", "--flats", 118)


def test_pictures_beside_a_detectors_own_files_are_passed_over():
    folder(map(Image.fromarray, COUNTS), "tif")
    assert np.array_equal(stored(folder(map(Image.fromarray, BYTES // 2), "png")), COUNTS)


def test_a_number_is_the_open_beam():
    np.save("scan.npy", COUNTS)
    expected = plain_fbp(attenuation(flat=118.5, dark=0))
    check(recon("scan.npy", "--angles", "0:180", "--flats", 118.5), expected)
    backray.recon("scan.npy", "b.npy", angles="0:180", flats=118.5, center=19.5, device="cpu")
    check(np.load("b.npy"), expected)
    assert "positive" in refused("scan.npy", "--angles", "0:180", "--flats", 0, status=2)


@pytest.mark.parametrize("end", ["tif", "png"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_an_orientation_is_applied_as_pillow_does(end, tag):
    exif, images = Image.Exif(), [Image.fromarray(frame) for frame in BYTES]
    exif[0x0112] = tag
    scan = folder(images, end, exif=exif)
    for image in images:
        image.getexif()[0x0112] = tag
    assert np.array_equal(
        stored(scan, rows=(1, 4)), np.array([*map(ImageOps.exif_transpose, images)])[:, 1:4]
    )


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_imagej_keeps_signed_values_by_a_calibration(compression):
    values = COUNTS.astype("i4") - 60
    how = {"imagej": True, "compression": compression}
    tifffile.imwrite(
        "a.tif", (values + 32768).astype("u2"), metadata={"cf": 0, "c0": -32768.0, "c1": 1.0}, **how
    )
    assert np.array_equal(stored("a.tif"), values)
    tifffile.imwrite("a.tif", COUNTS, metadata={"cf": 4, "c0": 1.0, "c1": 1.0}, **how)
    assert "calibration" in refusal("info", "a.tif")


def test_fits_with_an_extension_for_each_frame_or_a_table_first():
    table = fits.BinTableHDU.from_columns([fits.Column("angle", "D", array=DEGREES)])
    masked = [
        fits.ImageHDU(own, name=name)
        for frame in COUNTS
        for name, own in (("SCI", frame), ("DQ", 0 * frame))
    ]
    for units in (
        [fits.PrimaryHDU(), *map(fits.ImageHDU, COUNTS)],
        [fits.PrimaryHDU(COUNTS[0]), *map(fits.ImageHDU, COUNTS[1:]), table],
        [fits.PrimaryHDU(), table, fits.ImageHDU(COUNTS.astype("u8"))],
        [fits.PrimaryHDU(COUNTS), fits.ImageHDU(COUNTS // 9, name="ERR")],
        [fits.PrimaryHDU(), *masked],
    ):
        fits.HDUList(units).writeto("a.fits", overwrite=True)
        assert np.array_equal(stored("a.fits"), COUNTS)


@pytest.mark.parametrize(
    "path", ["{kind}/{number}", "{kind}_{number:03}", "scan/{kind}{number}/image"]
)
def test_hdf5_with_a_dataset_for_each_frame(path):
    with h5py.File("a.h5", "w") as file:
        for kind, frames in {"proj": COUNTS, "flat": FLATS, "dark": DARKS}.items():
            for number, frame in enumerate(frames):
                file[path.format(kind=kind, number=number)] = frame
        file["theta"] = DEGREES
    check(recon("a.h5"))
    if path.startswith("{kind}/"):
        check(
            recon(
                "a.h5",
                "--data",
                "/proj",
                "--flats",
                "/flat",
                "--darks",
                "/dark",
                "--angles",
                "0:180",
            )
        )
    with h5py.File("a.h5", "a") as file:
        del file[path.format(kind="proj", number=20)]
    assert "number 20 is missing" in refused("a.h5", "--angles", "0:180")


def test_frames_that_are_numbered_by_uneven_angles():
    degrees = np.cumsum(np.arange(36) % 4 * 2 + 2)
    Path("scan").mkdir()
    for angle, frame in zip(degrees, COUNTS, strict=True):
        tifffile.imwrite(f"scan/at_{angle}.tif", frame)
    np.savetxt("all.txt", degrees)
    assert np.array_equal(stored("scan", angles="all.txt"), COUNTS)
    assert "missing" in refusal("info", "scan", "--angles", "0:180")
    os.remove(f"scan/at_{degrees[9]}.tif")
    assert "missing" in refusal("info", "scan", "--angles", "all.txt")


def fei(version, voxel, pixel=2e-10):
    with mrcfile.new("a.mrc", COUNTS, overwrite=True) as file:
        records = np.zeros(36, mrcfile.dtypes.get_ext_header_dtype(b"FEI1"))
        records["Metadata size"], records["Pixel size X"] = records.itemsize, pixel
        records["Alpha tilt"] = DEGREES
        file.set_extended_header(records)
        file.header.exttyp, file.header.nversion, file.voxel_size = b"FEI1", version, voxel
    return "a.mrc"


def test_mrc_as_imod_reads_it():
    assert backray.read(fei(20141, 4)).pixel_size == pytest.approx(4e-10)
    assert backray.read(fei(20141, 1)).pixel_size == pytest.approx(2e-10)
    assert np.array_equal(stored("a.mrc"), COUNTS)
    with mrcfile.open("a.mrc", "r+") as file:
        file.header.mapr = -2
    assert np.array_equal(stored("a.mrc"), COUNTS[:, ::-1])
    assert np.array_equal(stored(fei(20140, 4)), COUNTS[:, ::-1])


def test_real_pngs(scans):
    cone = (
        "--source-to-axis",
        "49.5mm",
        "--pixel-size",
        "0.1mm",
        "--angles",
        "0:240",
        "--flats",
        235,
    )
    done = command(
        "recon", scans / "bones", "-o", "v.npy", *cone, "--rows", "70:80", "--device", "gpu"
    )
    assert float(done.stdout.split("centre ")[1].split(";")[0]) == pytest.approx(75.1, abs=0.3)
    command("recon", scans / "bones", "-o", "c.npy", *cone, "--rows", "70:80", "--device", "cpu")
    check(np.load("v.npy"), np.load("c.npy"))
