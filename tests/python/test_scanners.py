"""Laboratory scanners' files. Each scan has its source 50 mm from the axis and 200 mm from the
detector, and pixels of 25 um at the axis."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pint
import pytest
import tifffile
from nxtomo import NXtomo

import backray
from support import COUNTS, DARKS, DEGREES, FLATS, check, command, info, recon, refusal
from xradia import zeiss

STEPS = np.arange(36) * 10.0
MEASURED = np.arange(37) * 10.0 + np.arange(37) % 3 * 0.25
NIKON = """[XTekCT]
Name=part
InputSeparator=_
InputFolderName=
SrcToObject=50.0
SrcToDetector=200.0
DetectorPixelsX=40
DetectorPixelsY=5
DetectorPixelSizeX=0.1
DetectorPixelSizeY=0.1
ObjectOffsetX=0.05
ObjectRoll=0.0
WhiteLevel=120
Projections=36
InitialAngle=0
AngularStep=10.0
Units=mm
"""
BRUKER = """[System]
Scanner=SkyScan1272
Camera Pixel Size (um)=50.0
[Acquisition]
Data Directory=D:\\
Filename Prefix=part
Number Of Files=   36
Number Of Rows=    5
Number Of Columns=   40
Camera binning=2x2
Image Rotation=0.0
Optical Axis (line)=    3
Object to Source (mm)=50.000
Camera to Source (mm)=200.0
Image Pixel Size (um)=25.0
Image Format=TIFF
Depth (bits)=16
Reference Intensity=120
Rotation Step (deg)=10.000
Flat Field Correction=ON
Rotation Direction=CW
Scanning Trajectory=ROUND
[Reconstruction]
Postalignment=2.00
[File name convention]
Filename Prefix=part_rec
"""
WAYGATE = """[Geometry]
FDD=200.0
FOD=50.0
VoxelSizeX=0.025
CalibValue=2.0
cx=19.5
cy=3.0
Tilt=0.0
[CalibValue]
NumberImages=18
[CT]
NumberImages=36
RotationSector=360.0
[Image]
DimX=40
DimY=5
FreeRay=120
[Detector]
PixelsizeX=0.1
Binning=0
[Multiscan]
Active=0
[Helixscan]
Active=0
"""
TEXTS = {
    "xtekct": (NIKON, "part_{:04}.tif", 1),
    "log": (BRUKER, "part{:08}.tif", 0),
    "pca": (WAYGATE, "part{:05}.tif", 1),
}


def described(kind, *changes, name="part"):
    """A scan's description among its images, with one image too many and the vendor's others."""
    text, images, first = TEXTS[kind]
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    Path("scan").mkdir(exist_ok=True)
    for number, image in enumerate([*COUNTS, COUNTS[0]], first):
        tifffile.imwrite("scan/" + images.replace("part", name).format(number), image)
    for other in ["part_spr.tif", "flat.tif", *(f"part_rec{k:04}.tif" for k in range(3))]:
        tifffile.imwrite(f"scan/{other}", np.ones((90, 90), "u2"))
    path = Path(f"scan/{name}.{kind}")
    path.write_text(text, "utf-8")
    return path


def scan_of(kind):
    return zeiss() if kind == "txrm" else described(kind)


def lengths(found):
    return [
        found["geometry"][key] for key in ("source_to_axis", "source_to_detector", "pixel_size")
    ]


def check_scan(source, degrees=STEPS, **options):
    scan = backray.read(source, **options)
    np.testing.assert_array_equal(scan.projections, COUNTS)
    np.testing.assert_array_equal(scan.flats, np.full((1, 5, 40), 120))
    np.testing.assert_allclose(np.degrees(scan.theta), degrees, atol=1e-9)
    assert [*lengths(scan.info), scan.pixel_size] == pytest.approx([0.05, 0.2, 25e-6, 25e-6])
    assert scan.info["assumptions"] == scan.info["missing"] == []
    return scan.info


@pytest.mark.parametrize(
    ("kind", "key", "row", "direction"),
    [
        ("xtekct", "SrcToObject", None, None),
        ("log", "Object to Source (mm)", 2, "reverse"),
        ("pca", "FOD", 3, None),
        ("txrm", "ImageInfo/StoRADistance", None, None),
    ],
)
def test_a_file_or_its_folder_needs_no_option(kind, key, row, direction, monkeypatch):
    path = scan_of(kind)
    assert check_scan(path)["center_hint"] == pytest.approx(21.5)
    check_scan("scan")
    geometry = info("scan")["geometry"]
    origins = geometry.pop("origins")
    assert (geometry["center_row"], geometry["direction"]) == (row, direction)
    assert origins["source_to_axis"] == f"part.{kind}: {key}"
    assert origins.keys() == {name for name, value in geometry.items() if value is not None}
    monkeypatch.chdir("scan")
    check_scan(path.name)


@pytest.mark.parametrize("kind", [*TEXTS, "txrm"])
def test_options_overrule_the_file(kind):
    np.save("flats.npy", FLATS)
    np.save("data.npy", COUNTS[::-1])
    path = scan_of(kind)
    with pytest.warns(match="no darks"):
        scan = backray.read(path, angles="0:180", flats="flats.npy", data="data.npy")
    np.testing.assert_array_equal(scan.projections, COUNTS[::-1])
    np.testing.assert_array_equal(scan.flats, FLATS)
    np.testing.assert_allclose(np.degrees(scan.theta), DEGREES)
    assert lengths(scan.info) == pytest.approx([0.05, 0.2, 25e-6])
    found = info(path, "--input-kind", "transmission")
    assert found["flats"] == found["assumptions"] == []
    Path("keys.txt").write_text("3 " + "0 " * 35)
    assert info(path, "--keys", "keys.txt")["angle_range"] == pytest.approx([10, 350])


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.upper().encode("utf-8-sig"),
        lambda text: (text.replace(".", ",") + "User=Jürgen, 5 µm").encode("latin-1"),
    ],
)
def test_text_as_people_save_it(kind, save):
    path = described(kind)
    path.write_bytes(save(path.read_text()))
    check_scan("scan")


def test_a_name_in_a_windows_code_page():
    path = described("xtekct", "=part", "=Zähne 5µm", name="Zähne 5µm")
    path.write_bytes(path.read_text("utf-8").encode("latin-1"))
    check_scan(path)


@pytest.mark.parametrize(
    ("kind", "name", "heading", "row"),
    [
        ("xtekct", "part.ang", "Proj  Angle(deg)\n", "{}: {}\n"),
        ("xtekct", "_ctdata.txt", "Projections\tFrames\n36\t1\nProjection\tAngle\n", "{}\t{}\t7\n"),
        ("pca", "part.pcp", "datos|x 2\nImgNr\tU\tRotPos\tTime\n", "{}\t90\t{}\t09:58:20\n"),
    ],
)
def test_measured_angles_come_first(kind, name, heading, row):
    path, table = described(kind), Path("scan", name)
    rows = [row.format(*pair) for pair in enumerate(MEASURED, 1)]
    table.write_text(heading + "".join(rows))
    check_scan(path, MEASURED[:36])
    table.write_text(heading + "".join(rows[:30]))
    assert f"{name}: it has 30 rows for 36 images" in refusal("info", path)
    table.write_text(heading + "".join(rows[:7] + rows[8:]))
    assert "should be that of image 8" in refusal("info", path)
    check_scan(path, angles="0:360")


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("lost", [(0, 1), (7, 20), (35,)])
def test_the_first_missing_image_is_named(kind, lost):
    described(kind)
    _, images, first = TEXTS[kind]
    for index in lost:
        Path("scan", images.format(first + index)).unlink()
    assert f"{images.format(first + lost[0])}: it is missing" in refusal("info", "scan")


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("xtekct", "SrcToObject=50.0", "", "no SrcToObject in [XTekCT]"),
        ("xtekct", "AngularStep=10.0", "", "no AngularStep"),
        ("xtekct", "=50.0", "=-50", "SrcToObject is -50, but must be above zero"),
        ("xtekct", "=50.0", "=nan", 'SrcToObject is "nan", which is not a number'),
        ("xtekct", "=200.0", "=20", "SrcToDetector is 20 mm, and SrcToObject is 50 mm"),
        ("xtekct", "=200.0", "=1,200", "decimals or thousands"),
        ("xtekct", "Units=mm", "SrcToObject=60", "SrcToObject twice"),
        ("xtekct", "=mm", "=ell", "Units, ell,"),
        ("xtekct", "=36", "=4000000000", "Projections is 4000000000"),
        ("xtekct", "=36", "=1000000", "part_0038.tif"),
        ("xtekct", "PixelsX=40", "PixelsX=80", "DetectorPixelsX is 80, but the images have 40"),
        ("xtekct", "[XTekCT]", "[XTekHelixCT]", "helical"),
        ("xtekct", "[XTekCT]", "", "no [XTekCT] section"),
        ("log", "Object to Source (mm)=50.000", "", "no Object to Source (mm)"),
        ("log", "Filename Prefix=part\n", "", "no Filename Prefix in [Acquisition]"),
        ("log", "=ROUND", "=SPIRAL", "helical scan (Scanning Trajectory=SPIRAL)"),
        ("log", "=ROUND", "=ROUND\nNumber of connected scans=3", "part~00.log is missing"),
        ("log", "=TIFF", "=BMP", "part0000.bmp: it is missing"),
        ("pca", "FOD=50.0", "", "no FOD in [Geometry]"),
        ("pca", "NumberImages=36", "", "no NumberImages in [CT]"),
        ("pca", "FOD=50.0", "FOD=0", "FOD is 0"),
        ("pca", "[Helixscan]\nActive=0", "[Helixscan]\nActive=1", "helical"),
        (
            "pca",
            "[Multiscan]\nActive=0",
            "[Multiscan]\nActive=1\nNrScans=2",
            "ActNrScans=1 is missing",
        ),
    ],
)
def test_a_wrong_description_is_refused_by_name(kind, old, new, cause):
    path = described(kind, old, new)
    assert cause in refusal("info", path)
    assert cause in refusal("info", "scan")


def test_a_huge_description_is_refused():
    path = described("xtekct")
    with path.open("r+b") as file:
        file.truncate(1 << 26)
    assert "longer than the 1 MiB" in refusal("info", path)


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("xtekct", "WhiteLevel=120", "", "no WhiteLevel"),
        ("pca", "FreeRay=120", "FreeRay=0", "FreeRay is 0"),
        ("log", "Correction=ON", "Correction=OFF", "Flat Field Correction is OFF"),
    ],
)
def test_no_open_beam_matters_only_if_nothing_else_gives_it(kind, old, new, cause):
    path = described(kind, old, new)
    assert cause in refusal("recon", path, "-o", "out.npy", "--device", "cpu")
    assert info(path, "--air-columns", "0:3")["missing"] == []


def test_pixels_that_are_not_square_give_cubic_voxels():
    path = described("xtekct", "DetectorPixelSizeY=0.1", "DetectorPixelSizeY=0.2")
    assert info(path)["geometry"]["pixel_aspect"] == 2
    assert recon(path, "--direction", "forward").shape == (10, 40, 40)


@pytest.mark.parametrize(
    ("kind", "key", "flags"),
    [
        ("xtekct", "SrcToObject=50.0", ["--source-to-axis", "50mm"]),
        ("xtekct", "AngularStep=10.0", ["--angles", "0:360"]),
        ("log", "Object to Source (mm)=50.000", ["--source-to-axis", "50mm"]),
        ("pca", "FOD=50.0", ["--source-to-axis", "50mm"]),
    ],
)
def test_a_flag_gives_what_the_file_lacks(kind, key, flags):
    expected = recon(described(kind), "--as-given")
    check(recon(described(kind, key, ""), *flags, "--as-given"), expected)


@pytest.mark.parametrize("first", [0, 359.999])
def test_nikon_has_one_orientation_with_or_without_its_table(first):
    path = described("xtekct", "InitialAngle=0", "InitialAngle=90")
    rows = "".join(f"{k}\t{(first + angle) % 360}\t7\n" for k, angle in enumerate(STEPS, 1))
    Path("scan/_ctdata.txt").write_text("Projection\tAngle(deg)\tTime(s)\n" + rows)
    assert info(path)["angle_range"] == pytest.approx([90, 440], abs=0.01)


@pytest.mark.parametrize(("kind", "key"), [("log", "Image Pixel Size"), ("pca", "VoxelSizeX")])
def test_the_pixel_can_come_from_the_detector(kind, key):
    check_scan(described(kind, key, "Unknown"))


@pytest.mark.parametrize("stated", ["raw\\", "D:\\CT\\raw"])
def test_nikon_images_in_a_folder_of_their_own(stated):
    path = described("xtekct", "FolderName=", f"FolderName={stated}")
    Path("scan/raw").mkdir()
    for image in list(Path("scan").glob("part_0*.tif")):
        image.rename(Path("scan/raw", image.name))
    check_scan(path)


def test_a_folder_may_describe_one_scan_twice_but_not_two():
    Path("scan/part_01.xtekct").write_text(described("xtekct").read_text().replace("=50", "=60"))
    Path("scan/._part.xtekct").write_bytes(b"\0\5\26\7")
    check_scan("scan")
    described("xtekct", "=part", "=other", name="other")
    assert "several scans, such as part.xtekct and other.xtekct" in refusal("info", "scan")


def test_one_part_of_a_stack_can_be_taken():
    for name in ("part~00", "part~01"):
        path = described("log", "=part\n", f"={name}\n", "=   36", "=37", name=name)
    assert "part~00" in json.dumps(info("scan"))
    found = info(path, "--data", "scan/part~01*.tif")
    assert (found["shape"], found["angle_range"]) == ([37, 5, 40], pytest.approx([0, 360]))


def test_an_older_bruker_model():
    path = described("log", "Reference Intensity=120", "", "=   36", "=38")
    tifffile.imwrite("scan/part_arc.tif", COUNTS[0])
    with pytest.warns(match="_arc image"), pytest.warns(match="no Reference Intensity"):
        scan = backray.read(path)
    assert len(scan.projections) == len(scan.theta) == 37
    assert (scan.flats == 65535).all()


def test_bruker_shifts_come_only_from_their_own_table():
    path = described("log")
    rows = [f"{k}, 0.5, 1\n" for k in range(36)]
    Path("scan/part_batman.csv").write_text("".join(rows))
    assert "shifts" not in check_scan(path)["geometry"]["origins"]
    Path("scan/part_TS.csv").write_text("".join(rows))
    assert "part_TS.csv" in check_scan(path)["geometry"]["origins"]["shifts"]
    Path("scan/part_TS.csv").write_text("".join(rows[:9]))
    assert "9 rows for 36 images" in refusal("info", path)
    check_scan(path, shifts="none")


def test_a_white_level_divides_the_counts():
    path = described("log", "=50.000", "=26000", "=10.000", "=5")
    assert lengths(info(path)) == [None, None, pytest.approx(25e-6)]
    np.save("divided.npy", COUNTS / 120)
    check(recon(path), recon("divided.npy", "--angles", "0:180", "--input-kind", "transmission"))


@pytest.mark.parametrize("name", ["run.log", "run.pca"])
@pytest.mark.parametrize(
    "text", ["", "[System]\nScanner=other\n[Acquisition]\nFrames=3", "x" * (2 << 20)], ids=len
)
def test_an_unrelated_file_changes_nothing(name, text):
    Path("scan").mkdir()
    for number, image in enumerate(COUNTS):
        tifffile.imwrite(f"scan/p{number}.tif", image)
    before = info("scan")
    Path("scan", name).write_text(text)
    assert info("scan") == before


def test_waygate_has_an_open_beam_for_each_image():
    path = described("pca")
    expected, levels = recon(path, "--as-given"), np.random.default_rng(0).uniform(0.7, 1, 36)
    for number, (image, level) in enumerate(zip(COUNTS, levels, strict=True), 1):
        tifffile.imwrite(f"scan/part{number:05}.tif", (level * image).astype("f4"))
    rows = (f"{k + 1}\t{STEPS[k]}\t{120 * levels[k]}\n" for k in range(36))
    Path("scan/part.pcp").write_text("ImgNr\tRotPos\tMeanGV\n" + "".join(rows))
    check(recon(path, "--as-given"), expected)


def nexus(source, detector=150, at_sample=None):
    unit, scan = pint.get_application_registry(), NXtomo()
    scan.instrument.detector.data = np.concatenate([DARKS, FLATS, COUNTS])
    scan.instrument.detector.image_key_control = [2] * 2 + [1] * 3 + [0] * 36
    scan.sample.rotation_angle = np.concatenate([[0] * 5, DEGREES]) * unit.degree
    scan.instrument.detector.x_pixel_size = 100 * unit.micrometer
    scan.instrument.detector.distance = detector and detector * unit.millimeter
    scan.instrument.source.distance = source and source * unit.millimeter
    scan.sample.x_pixel_size = at_sample and at_sample * unit.micrometer
    scan.save("scan.nx", "entry", overwrite=True)
    return "scan.nx"


def test_nexus_with_a_near_source_is_a_cone():
    found = info(nexus(-50))
    assert [*lengths(found), found["pixel_size"]] == pytest.approx([0.05, 0.2, 25e-6, 25e-6])
    assert lengths(info(nexus(50, None, 30))) == pytest.approx([0.05, None, 30e-6])
    assert "no instrument/detector/distance" in refusal("info", nexus(-50, None))


@pytest.mark.parametrize("source", [None, -56_000, 145_000])
def test_nexus_with_a_far_source_or_none_is_parallel(source):
    found = info(nexus(source))
    assert (lengths(found), found["assumptions"]) == ([None, None, pytest.approx(1e-4)], [])
    assert found["pixel_size"] == pytest.approx(100e-6)
    check(recon("scan.nx"))


def test_nexus_may_move_its_sample_for_flats_and_along_a_helix():
    with h5py.File(nexus(-50), "a") as file:
        file["entry/sample/z_translation"] = [9.0] * 5 + [0.0] * 36
        file["entry/sample/z_translation"].attrs["units"] = "mm"
    command("info", "scan.nx")
    with h5py.File("scan.nx", "a") as file:
        file["entry/sample/z_translation"][5:] = DEGREES / 100
    assert info("scan.nx")["geometry"]["pitch"] == pytest.approx(3.6e-3)


def test_a_real_nikon_file(scans):
    assert "SNO20160707_R02_01_Cu025_0001.tif: it is missing" in refusal("info", scans / "nikon")
    shutil.copy(scans / "nikon/settings.xtekct", ".")
    np.save("data.npy", np.ones((3142, 2, 4), "u2"))
    found = info("settings.xtekct", "--data", "data.npy")
    # The scanner's own VoxelSizeX, which is not read.
    assert lengths(found) == pytest.approx([0.07671925, 1.127464, 13.6091713e-6])
    assert found["angle_range"] == pytest.approx([5.8475, 5.8475 + 360 * 3141 / 3142])


def test_a_real_zeiss_file(scans):
    scan = backray.read(scans / "zeiss")
    assert scan.projections.shape == (7, 256, 256)
    # As olefile reads them.
    assert scan.projections[:, 200].sum(1).tolist() == [
        16182,
        22558,
        25177,
        27752,
        26188,
        22008,
        15509,
    ]
    assert np.degrees(scan.theta) == pytest.approx(np.arange(-45, 46, 15), abs=0.02)
    assert lengths(scan.info) == [None, None, pytest.approx(0.1558e-6, rel=1e-3)]
    assert "X-Shifts" in scan.info["geometry"]["origins"]["shifts"]
    assert "no ReferenceData/Image" in scan.info["missing"][0]
