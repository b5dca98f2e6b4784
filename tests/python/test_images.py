"""TIFF, EDF, npy and lists of angles."""

import os
import struct
from pathlib import Path

import fabio.edfimage
import numpy as np
import pytest
import tifffile

from support import (
    COUNTS,
    DARKS,
    DEGREES,
    EXPECTED,
    FLATS,
    attenuation,
    check,
    error,
    exchange,
    info,
    plain_fbp,
    recon,
    refused,
)

ANGLES = ("--angles", "0:180")


@pytest.fixture
def parts():
    np.save("flats.npy", FLATS)
    np.save("darks.npy", DARKS)
    return ("--flats", "flats.npy", "--darks", "darks.npy", *ANGLES)


def folder(name="scan", pattern="p{}.TIF"):
    Path(name).mkdir()
    for frames, own in ((COUNTS, pattern), (FLATS, "flat_{}.tif"), (DARKS, "Dark{:04}.tiff")):
        for number, frame in enumerate(frames, 1):
            tifffile.imwrite(Path(name, own.format(number)), frame)
    return name


@pytest.mark.parametrize(
    "storage",
    [
        {"byteorder": ">"},
        {"bigtiff": True},
        {"tile": (16, 16)},
        {"rowsperstrip": 2},
        {"compression": "lzw", "predictor": True, "byteorder": ">"},
        {"compression": "zlib", "tile": (16, 32), "bigtiff": True},
        {"compression": "packbits", "rowsperstrip": 2},
        {"compression": "zlib", "photometric": "miniswhite"},
        {"photometric": "miniswhite"},
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
    ],
)
def test_tiff_storage(parts, storage):
    tifffile.imwrite("stack.tif", COUNTS, **storage)
    check(recon("stack.tif", *parts))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"])
def test_tiff_types(parts, dtype, compression):
    tifffile.imwrite("stack.tif", COUNTS.astype(dtype), compression=compression, byteorder=">")
    check(recon("stack.tif", *parts))


def test_a_series_of_stacks(parts):
    for number in range(3):
        tifffile.imwrite(f"part{9 + number}.tif", COUNTS[12 * number : 12 * number + 12])
    check(recon("part*.tif", *parts))


def test_colour_is_refused_by_name(parts):
    tifffile.imwrite("rgb.tif", np.zeros((8, 8, 3), "u1"), photometric="rgb")
    assert "RGB" in refused("rgb.tif", *parts)


@pytest.mark.parametrize("pattern", ["p{}.TIF", "white_rock_2um_{:04}.tif"])
def test_a_folder_is_sorted_by_kind_and_number(pattern):
    Path(folder(pattern=pattern), "._p1.TIF").write_bytes(b"\0\5\26\7")
    Path("scan/notes.txt").write_text("")
    assert (info("scan")["flats"], info("scan")["darks"]) == ([3], 2)
    assert "--angles" in refused("scan")
    check(recon("scan", *ANGLES))
    named = ("--flats", "scan/flat*", "--darks", "scan/Dark*")
    check(recon(f"scan/{pattern[0]}*", *named, *ANGLES))


def test_what_is_wrong_in_a_folder_is_named():
    os.rename(Path(folder(), "p17.TIF"), "p17.TIF")
    assert "number 17 is missing" in refused("scan", *ANGLES)
    tifffile.imwrite("scan/p17.TIF", COUNTS[0, :3])
    assert "p17.TIF: it has an image of 3 by 40" in refused("scan", *ANGLES)
    os.replace("p17.TIF", "scan/p17.TIF")
    for number in range(2):
        tifffile.imwrite(f"scan/other{number}.tif", COUNTS[0])
    assert "more than one series" in refused("scan", *ANGLES)


def edf(path, frame, kind, code, blocks):
    order = "HighByteFirst" if code[0] == ">" else "LowByteFirst"
    data = frame.astype(code).tobytes()
    text = f"{{\nByteOrder = {order} ;\nDataType = {kind} ;\nDim_1 = 40 ;\nDim_2 = 5 ;\n"
    text += f"Size = {len(data)} ;\nmotors = {{a b}} c ;\n"
    Path(path).write_bytes(text.ljust(512 * blocks - 2).encode() + b"}\n" + data)


def test_an_esrf_folder():
    Path("s").mkdir()
    for number, frame in enumerate([*COUNTS, COUNTS[18], COUNTS[0]]):
        fabio.edfimage.EdfImage(frame).write(f"s/s_{number:04}.edf")
    for name, frame in (
        ("refHST0000", FLATS),
        ("refHST0036", 2 * FLATS),
        ("dark", DARKS),
        ("darkend0000", 2 * DARKS),
    ):
        fabio.edfimage.EdfImage(frame.mean(0).astype("f4")).write(f"s/{name}.edf")
    fabio.edfimage.EdfImage(FLATS[0]).write("s/ref0000_0000.edf")
    Path("s/s.info").write_text("Energy=   19\nTOMO_N=  36\nScanRange= 180\nPixelSize= 1.3\n")
    share = ((np.arange(36) + 0.5) / 36)[:, None, None]
    check(recon("s", "--as-given"), plain_fbp(attenuation(flat=FLATS.mean(0) * (1 + share))))
    assert info("s/*.edf", *ANGLES)["shape"][0] == 36
    assert (info("s")["energy"], info("s")["flats"]) == (19, [1, 1])


@pytest.mark.parametrize(
    ("kind", "code", "blocks"),
    [("UnsignedLong", ">u4", 1), ("UnsignedShort", ">u2", 5), ("DoubleValue", "<f8", 3)],
)
def test_edf_headers(parts, kind, code, blocks):
    for number, frame in enumerate(COUNTS):
        edf(f"p{number}.edf", frame, kind, code, blocks)
    assert np.array_equal(fabio.open("p3.edf").data, COUNTS[3])
    check(recon("p*.edf", *parts))
    Path("all.edf").write_bytes(b"".join(Path(f"p{n}.edf").read_bytes() for n in range(36)))
    check(recon("all.edf", *parts))


@pytest.mark.parametrize(
    "arrange", [np.asfortranarray, lambda a: a.astype(">f8"), lambda a: a.astype(">u2", order="F")]
)
def test_npy(parts, arrange):
    np.save("scan.npy", arrange(COUNTS))
    check(recon("scan.npy", *parts))
    np.save("scan.npy", arrange(COUNTS.swapaxes(0, 1)))
    check(recon("scan.npy", *parts, "--layout", "sinograms"))
    for name, frames in (("scan", COUNTS), ("flats", FLATS), ("darks", DARKS)):
        np.save(name, arrange(frames[:, 2]))
    check(recon("scan.npy", *parts), EXPECTED[2:3])


def test_kinds_of_values():
    np.save("depth.npy", attenuation())
    check(recon("depth.npy", *ANGLES, "--input-kind", "attenuation"))
    np.save("share.npy", np.exp(-attenuation()))
    check(recon("share.npy", *ANGLES, "--input-kind", "transmission"))
    np.save("counts.npy", np.exp(-attenuation()) * np.linspace(500, 900, 36)[:, None, None])
    assert error(recon("counts.npy", *ANGLES, "--air-columns", "0:2"), EXPECTED) < 0.02
    assert error(recon(exchange(), "--air-columns", "0:2"), EXPECTED) < 0.02


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffangle (deg)\r\n" + "\r\n\r\n".join(map(str, DEGREES)),
        "# one row\n" + ";".join(f"{angle:.2f}".replace(".", ",") for angle in DEGREES),
        "theta [rad]\n" + ", ".join(map(str, np.radians(DEGREES))),
    ],
)
def test_angle_files(text):
    Path("angles.csv").write_bytes(text.encode())
    check(recon(exchange(theta=None), "--angles", "angles.csv"))


def test_broken_files_are_named(parts):
    tifffile.imwrite("a.tif", COUNTS)
    tifffile.imwrite("b.tif", COUNTS[0], compression="zlib")
    tifffile.imwrite("c.tif", COUNTS, imagej=True, truncate=True)
    np.save("a.npy", COUNTS)
    edf("a.edf", COUNTS[0], "UnsignedShort", "<u2", 1)
    for name in ("a.tif", "b.tif", "c.tif", "a.npy", "a.edf"):
        whole = Path(name).read_bytes()
        for length in (3, 11, 100, len(whole) // 2, len(whole) - 30):
            Path(f"cut_{name}").write_bytes(whole[:length])
            assert f"cut_{name}" in refused(f"cut_{name}", *parts)

    Path("huge.edf").write_bytes(b"{Dim_1=40000000;Dim_2=40000000;DataType=UnsignedByte;}\n")
    Path("long.edf").write_bytes(b"{" + b" " * (2 << 20))
    Path("long.npy").write_bytes(b"\x93NUMPY\2\0" + struct.pack("<I", 4 * 10**9) + b"{")
    with open("huge.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 60000, 60000)}
        np.lib.format.write_array_header_1_0(file, header)
    np.save("wide.npy", np.ones((36, 65537), "u1"))
    np.save("four.npy", np.ones((2, 2, 2, 2)))
    np.save("complex.npy", np.ones((36, 40), "c8"))
    for name in (
        "huge.edf",
        "long.edf",
        "long.npy",
        "huge.npy",
        "wide.npy",
        "four.npy",
        "complex.npy",
        "none.tif",
    ):
        assert name in refused(name, *parts)


def write(pattern, frames, first=0, step=1):
    for number, frame in enumerate(frames):
        path = Path(pattern.format(first + step * number))
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, frame)


@pytest.mark.parametrize("sample", ["tendon", "DC", "darkrock", "steel_beam"])
def test_a_samples_name_tells_nothing(sample):
    write(f"s/tomo/{sample}_{{}}.tif", COUNTS)
    for name, frames in (("flat_before", FLATS), ("flat_after", FLATS), ("dark", DARKS)):
        write(f"s/{sample}_{name}_{{}}.tif", frames)
    assert (info("s")["flats"], info("s")["darks"]) == ([3, 3], 2)
    recon("s", *ANGLES, output="s/slices.tif")
    check(recon("s", *ANGLES))


@pytest.mark.parametrize("second", ["flat_corrected_{}", "beam_b2_{}", "white_{}", "beam_a2_{}"])
def test_a_second_series_is_never_mixed_in(second):
    write(f"{folder(pattern='beam_a1_{}.tif')}/{second}.tif", COUNTS[:30])
    assert "more than one series" in refused("scan", *ANGLES)


def test_numbers_in_names(parts):
    write("tilt/t_{}.tif", COUNTS, -90, 5)
    check(recon("tilt", *parts))
    for number in {*range(36)} - {20}:
        write(f"two/p_{number}_{number * 5}deg.tif", COUNTS[:1])
    assert "number 20 is missing" in refused("two", *parts)


def test_a_folder_of_flats_and_darks_gives_each_its_own():
    write("p{}.tif", COUNTS), write("both/flat{}.tif", FLATS), write("both/dark{}.tif", DARKS)
    check(recon("p*.tif", "--flats", "both", "--darks", "both", *ANGLES))
