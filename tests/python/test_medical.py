"""Volumes for analysis, as their own readers see them; and DICOM, MetaImage and Zarr frames."""

import json
import re
from pathlib import Path

import h5py
import nibabel
import nrrd
import numcodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
import zarr
from PIL import Image
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, RLELossless, generate_uid

from support import (
    COUNTS,
    DARKS,
    DEGREES,
    EXPECTED,
    FLATS,
    attenuation,
    check,
    command,
    exchange,
    info,
    recon,
    refusal,
    refused,
)

FIXED = ("--device", "cpu", "--center", 19.5, "--pixel-size", "2um", "--units", "pixel")
FILES = ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"]
LINES = ("--angles", "0:180", "--input-kind", "attenuation")


def write(name, *options):
    scan = "scan.h5" if Path("scan.h5").exists() else exchange()
    return command("recon", scan, "-o", name, *FIXED, *options)


def by_itk(name):
    if not Path(name).is_dir():
        return sitk.ReadImage(name, sitk.sitkFloat64)
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(name), sitk.sitkFloat64)


@pytest.mark.parametrize("name", [*FILES, "a.dcm"])
def test_itk_sees_the_sample_unmirrored(name):
    # The middles of four beads that no turn makes into their mirror image, as (x, y, z).
    beads = np.array([[0, 0, -2], [9, 0, -2], [0, 7, -2], [0, 0, 3]]) + 0.5
    radians = np.radians(DEGREES)[:, None, None]
    rows, columns = np.ogrid[-5.5:6, -19.5:20]
    frames = sum(
        (k + 1)
        * np.exp(
            -((columns - x * np.cos(radians) - y * np.sin(radians)) ** 2 + (rows - z) ** 2) / 2
        )
        for k, (x, y, z) in enumerate(beads)
    )
    np.save("beads.npy", frames.astype("f4"))
    command("recon", "beads.npy", "-o", name, *FIXED, *LINES, "--as-given")
    image = by_itk(name)
    assert image.GetSpacing() == pytest.approx([0.002] * 3)
    values, found = sitk.GetArrayFromImage(image), []
    for _ in beads:
        z, y, x = map(int, np.unravel_index(values.argmax(), values.shape))
        found.insert(0, image.TransformIndexToPhysicalPoint((x, y, z)))
        values[max(z - 2, 0) : z + 3, y - 2 : y + 3, x - 2 : x + 3] = 0
    # Left, back and head are x, −y and −z.
    edges = (np.array(found[1:]) - found[0]) / 0.002
    assert edges == pytest.approx((beads[1:] - beads[0]) * [1, -1, -1], abs=1e-3)
    assert np.linalg.det(edges) > 0


def test_floats_are_kept():
    for name in ["a.npy", "a.vgi", *FILES]:
        write(name, "--rows", "1:5")
    expected = np.load("a.npy")
    for name in FILES:
        assert np.array_equal(sitk.GetArrayFromImage(by_itk(name)), expected)
        assert by_itk(name).GetOrigin() == pytest.approx((0, 0, -0.002))
    image = nibabel.load("a.nii.gz")
    assert np.array_equal(image.get_fdata().T, expected)
    assert image.get_qform() == pytest.approx(image.get_sform(), abs=1e-9)
    assert image.header.get_xyzt_units()[0] == "mm"
    assert np.array_equal(nrrd.read("a.nrrd")[0].T, expected)
    text = Path("a.vgi").read_text()
    assert all(line in text for line in ("Name = a.vol", "Size = 40 40 4", "resolution = 0.002 "))
    assert np.array_equal(np.fromfile("a.vol", "<f4").reshape(4, 40, 40), expected)


def stated(name):
    """A volume's levels, and the step and the zero that its own file gives them."""
    if name == "a.nii":
        data = nibabel.load(name).dataobj
        return data.get_unscaled().T, data.slope, data.inter
    if name == "a.nrrd":
        levels, header = nrrd.read(name)
        step = (header["old max"] - header["old min"]) / 65536
        return levels.T, step, header["old min"] + step / 2
    if name == "a.mha":
        text = Path(name).read_bytes()
        line = [
            float(re.search(b"Function%s = (.*)" % key, text)[1]) for key in (b"Slope", b"Offset")
        ]
        return np.frombuffer(text[-2 * EXPECTED.size :], "<u2").reshape(EXPECTED.shape), *line
    if name == "a.tif":
        with tifffile.TiffFile(name) as file:
            assert file.imagej_metadata["cf"] == 0
            return file.asarray(), file.imagej_metadata["c1"], file.imagej_metadata["c0"]
    if name in ("a.h5", "a.zarr"):
        data = h5py.File(name)["exchange/data"] if name == "a.h5" else zarr.open_group(name)["0"]
        return data[...], data.attrs["scale_factor"], data.attrs["add_offset"]
    files = sorted(Path(name).glob("slice_*"))
    if name == "a.dcm":
        slices = [pydicom.dcmread(file) for file in files]
        assert len({own.SOPInstanceUID for own in slices if own.SOPInstanceUID.is_valid}) == 5
        return (
            [own.pixel_array for own in slices],
            slices[0].RescaleSlope,
            slices[0].RescaleIntercept,
        )
    assert Image.open(files[0]).info["dpi"][0] == pytest.approx(25400 / 2)
    line = re.search(rb"pCALvalue\0.{11}([^\0]+)\0(.+?).{8}IDAT", files[0].read_bytes(), re.S)
    return [np.array(Image.open(file)) for file in files], float(line[2]) / 65535, float(line[1])


@pytest.mark.parametrize("end", ["nii", "nrrd", "mha", "tif", "h5", "zarr", "dcm", "png"])
def test_integers_carry_their_scale(end):
    write(f"a.{end}", "--dtype", "u16", "--scale", "0=-1000,0.04=0")
    levels, step, zero = stated(f"a.{end}")
    assert np.abs(zero + step * np.array(levels, float) - (25000 * EXPECTED - 1000)).max() < 0.05


@pytest.mark.parametrize("name", [*FILES, "a.vgi", "a.dcm", "a.png", "a.tif"])
def test_a_finished_volume_is_known_and_a_cut_one_is_mended(name):
    options = ("--dtype", "u16")
    write(name, *options, "--preview", "first.png")
    assert "; 0 computed" in write(name, *options, "--resume", "--preview", "again.png").stdout
    assert Path("first.png").read_bytes() == Path("again.png").read_bytes()
    assert "--overwrite" in refusal("recon", "scan.h5", "-o", name, *FIXED)
    file = max(Path(name).glob("slice_*"), default=Path(name.replace(".vgi", ".vol")))
    whole = file.read_bytes()
    file.write_bytes(whole[:-6])
    assert "; 5 computed" in write(name, *options, "--resume").stdout
    assert file.read_bytes() == whole
    assert recon("scan.h5", "--settings", name).dtype == np.uint16


def test_folders_of_integers():
    for shard in ("1/2", "0/2"):
        assert "16 bits" in write("a.dcm", "--shard", shard).stderr
    check(sitk.GetArrayFromImage(by_itk("a.dcm"))[::-1])
    write("a.png", "--dtype", "u8")
    assert Image.open("a.png/slice_00004.png").mode == "L"
    assert json.loads(Path("a.png/backray.json").read_text())["shape"] == [5, 40, 40]
    assert "16 bits" in refusal("recon", "scan.h5", "-o", "b.dcm", "--dtype", "u8", status=2)


def test_a_vol_file_is_not_replaced_unasked():
    Path("a.vol").write_text("mine")
    assert "a.vol" in refusal("recon", exchange(), "-o", "a.vgi", *FIXED)
    assert Path("a.vol").read_text() == "mine"


def save_dicom(path, pixels, syntax=ExplicitVRLittleEndian, **fields):
    file = pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = "1.2.840.10008.5.1.4.1.1.12.1", generate_uid()
    file.set_pixel_data(pixels, "MONOCHROME2", 16)
    file.update(fields)
    if syntax.is_compressed:
        file.compress(syntax)
    file.file_meta.TransferSyntaxUID = syntax
    Path(path).parent.mkdir(exist_ok=True)
    file.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, ImplicitVRLittleEndian, RLELossless])
def test_dicom_frames_follow_their_instance_numbers(syntax):
    names = np.random.default_rng(0).choice(10**6, 36, replace=False)
    for k, name in enumerate(names):
        fields = {"InstanceNumber": k + 1, "PositionerPrimaryAngle": DEGREES[k]}
        save_dicom(f"scan/1.2.{name}", COUNTS[k], syntax, SeriesInstanceUID="1.2", **fields)
    save_dicom("flats.dcm", FLATS, syntax)
    save_dicom(
        "darks.dcm", (2 * DARKS + 10).astype("u2"), syntax, RescaleSlope=0.5, RescaleIntercept=-5
    )
    fields = ("--flats", "flats.dcm", "--darks", "darks.dcm")
    check(recon("scan", *fields))
    Path(f"scan/1.2.{names[7]}").unlink()
    assert "instance number is 7" in refused("scan", *fields)


def test_dicom_states_its_beam():
    beam = {"DistanceSourceToPatient": 100, "DistanceSourceToDetector": 400}
    steps = {"PositionerPrimaryAngle": 0, "PositionerPrimaryAngleIncrement": list(DEGREES)}
    save_dicom("a.dcm", COUNTS, ImagerPixelSpacing=[0.2, 0.2], **beam, **steps)
    found = info("a.dcm", "--flats", 120)
    assert found["geometry"]["source_to_axis"] == pytest.approx(0.1)
    assert found["geometry"]["pixel_size"] == pytest.approx(5e-5)
    assert "PositionerPrimaryAngle" in found["angles"]
    save_dicom("log.dcm", COUNTS, PixelIntensityRelationship="LOG")
    assert "not counts" in refused("log.dcm", "--flats", 120, "--angles", "0:180")
    whole = Path("a.dcm").read_bytes()
    for length in (200, 500, len(whole) - 9):
        Path("a.dcm").write_bytes(whole[:length])
        assert "a.dcm" in refused("a.dcm")


@pytest.mark.parametrize("name", ["a.mhd", "a.mha"])
def test_metaimage_frames(name):
    image = sitk.GetImageFromArray(attenuation().astype("f4"))
    image.SetSpacing((0.5, 0.5, 1))
    sitk.WriteImage(image, name)
    check(recon(name, *LINES))
    assert info(name, *LINES)["geometry"]["pixel_size"] == pytest.approx(5e-4)
    sitk.WriteImage(image, name, useCompression=True)
    assert "compressed" in refused(name, *LINES)


@pytest.mark.parametrize(
    "files", ["p%02d.raw 0 35 1", "LIST\r\n" + "\r\n".join(f"p{k:02}.raw" for k in range(36))]
)
def test_a_header_may_name_a_file_for_each_frame(files):
    for k, frame in enumerate(attenuation()):
        Path(f"p{k:02}.raw").write_bytes(b"header" + frame.astype(">f8").tobytes())
    keys = "DimSize = 40 5 36\r\nElementType = MET_DOUBLE\r\nElementByteOrderMSB = True\r\n"
    Path("a.mhd").write_bytes(f"\ufeff{keys}HeaderSize = -1\r\nElementDataFile = {files}".encode())
    check(recon("a.mhd", *LINES))
    Path("a.mhd").write_text(f"{keys}ElementDataFile = {files}", newline="")
    assert "HeaderSize" in refused("a.mhd", *LINES)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compressors": zarr.codecs.BloscCodec(), "shards": (14, 4, 32)},
        {
            "compressors": zarr.codecs.GzipCodec(),
            "filters": zarr.codecs.TransposeCodec(order=(2, 0, 1)),
        },
        {"zarr_format": 2, "compressors": numcodecs.Blosc(), "order": "F"},
        {"zarr_format": 2, "compressors": None},
    ],
)
def test_zarr_frames(options):
    group = zarr.open_group("scan.zarr", zarr_format=options.get("zarr_format", 3))
    options = {name: value for name, value in options.items() if name != "zarr_format"}
    for name, data in {"data": COUNTS, "data_white": FLATS, "data_dark": DARKS}.items():
        group.create_array(f"exchange/{name}", data=data, chunks=(7, 2, 16), **options)
    group.create_array("exchange/theta", data=DEGREES, chunks=(10,))
    check(recon("scan.zarr"))
    parts = [f"scan.zarr/exchange/{name}" for name in ("data", "data_white", "data_dark", "theta")]
    check(recon(parts[0], "--flats", parts[1], "--darks", parts[2], "--angles", parts[3]))
    group.create_array("exchange/data_white_post", data=FLATS[:2])
    assert info("scan.zarr")["flats"] == [3, 2]
    chunk = max(
        path for path in Path(parts[0]).rglob("*") if path.is_file() and path.name[0] == "0"
    )
    chunk.write_bytes(chunk.read_bytes()[:-9])
    assert "damaged" in refused("scan.zarr")
