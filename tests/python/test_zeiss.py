"""What only Zeiss's files have."""

import numpy as np
import pytest

import backray
from support import COUNTS, FLATS, check, info, recon, refusal
from test_scanners import STEPS, check_scan
from xradia import zeiss


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_zeiss_images_past_the_hundredth(dtype):
    images = np.random.default_rng(0).integers(1, 60000, (103, 40, 60)).astype(dtype)
    scan = backray.read(zeiss(images=images), rows=(17, 39))
    np.testing.assert_array_equal(scan.projections, images[:, 17:39])


def test_zeiss_references():
    several = {f"MultiReferenceData/Image{k + 1}": flat for k, flat in enumerate(FLATS)}
    scan = backray.read(zeiss({"MultiReferenceData/DataType": 5, **several}))
    np.testing.assert_array_equal(scan.flats, FLATS)
    path = zeiss({"ReferenceData/Image": None})
    assert "no ReferenceData/Image" in info(path)["missing"][0]
    assert info(path, "--flats", zeiss(images=FLATS, path="flat.xrm"))["flats"] == [3]


def dates(minutes):
    texts = (f"12/30/2019 10:{minute:02}:00.000".encode().ljust(40, b"\0") for minute in minutes)
    return np.frombuffer(b"".join(texts), "<u2")


def test_zeiss_exposure_times_scale_frames_and_reference():
    expected, times = recon(zeiss()), np.where(np.arange(36) % 2, 2.0, 4.0)
    more = {"ImageInfo/ExpTimes": times, "ReferenceData/ImageInfo/ExpTimes": [1.0]}
    check(recon(zeiss(more, (COUNTS * times[:, None, None]).astype("u2"))), expected)


def test_zeiss_references_are_placed_by_their_dates():
    expected = recon(zeiss())
    # The beam fades by half over the first 12 frames, and then stays.
    fading = np.maximum(1 - (np.arange(36) + 0.5) / 24, 0.5)
    more = {
        "MultiReferenceData/DataType": 10,
        "ImageInfo/Date": dates([*range(1, 13), *range(14, 38)]),
    }
    more["MultiReferenceData/ImageInfo/Date"] = dates([0, 13, 50])
    for k, level in enumerate([120.0, 60.0, 60.0], 1):
        more[f"MultiReferenceData/Image{k}"] = np.full((5, 40), level)
    check(recon(zeiss(more, (COUNTS * fading[:, None, None]).astype("f4"))), expected)


def test_a_zeiss_scan_that_stopped_early():
    path = zeiss({"ImageInfo/NoOfImages": 40, "ImageInfo/ImagesTaken": 36})
    with pytest.warns(match="stopped after 36 of its 40"):
        np.testing.assert_array_equal(backray.read(path).projections, COUNTS)


def test_a_zeiss_folder():
    zeiss(images=FLATS, path="scan/part_Drift.txrm")
    zeiss()
    check_scan("scan")
    zeiss(path="scan/second.txrm")
    assert "several scans" in refusal("info", "scan")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ImageData1/Image8", None, "no ImageData1/Image8"),
        ("ImageInfo/Angles", None, "no ImageInfo/Angles"),
        ("ImageInfo/Angles", STEPS[:9], "9 values for 36 images"),
        ("ImageInfo/NoOfImages", 2**31, "NoOfImages is 2147483648"),
        ("ImageInfo/NoOfImages", 10**6, "no ImageData1/Image37"),
        ("ImageInfo/ImageWidth", 60000, "Image1 has 400 bytes"),
        ("ImageInfo/DataType", 3, "DataType is neither"),
        ("ImageInfo/pixelsize", 0.0, "PixelSize gives a pixel of 0"),
        ("ImageInfo/StoRADistance", [0.0] * 36, "StoRADistance puts the source on the axis"),
        ("ImageInfo/StoRADistance", [np.nan] * 36, "StoRADistance holds NaN"),
        ("ImageInfo/StoRADistance", 50 + STEPS, "StoRADistance changes"),
        ("ImageInfo/YPosition", STEPS, "helical"),
        ("ImageInfo/MosiacRows", 2, "stacked"),
        ("ImageInfo/AcquisitionMode", 2, "AcquisitionMode is 2"),
    ],
)
def test_a_wrong_zeiss_file_is_refused_by_name(name, value, cause):
    assert cause in refusal("info", zeiss({name: value}))


def test_a_truncated_zeiss_file():
    path = zeiss()
    path.write_bytes(path.read_bytes()[:9000])
    assert "truncated" in refusal("info", path)
