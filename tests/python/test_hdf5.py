import json
import os
import time
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest

from support import (
    COUNTS,
    DARKS,
    DEGREES,
    FLATS,
    SHAPE,
    attenuation,
    check,
    command,
    exchange,
    info,
    plain_fbp,
    recon,
    refusal,
    refused,
)

FRAMES = np.concatenate([DARKS, FLATS, COUNTS])
KEYS = np.repeat([2, 1, 0], [2, 3, 36])
ANGLES = np.concatenate([np.zeros(5), DEGREES])


def nexus(path="scan.nx", entry="entry", frames=FRAMES, keys=KEYS, angles=ANGLES, mode="w"):
    with h5py.File(path, mode) as file:
        group = file.create_group(entry)
        group["definition"] = "NXtomo"
        if isinstance(frames, h5py.VirtualLayout):
            group.create_virtual_dataset("instrument/detector/data", frames)
        else:
            group["instrument/detector/data"] = frames
        group["instrument/detector/image_key"] = keys
        group["sample/rotation_angle"] = angles
        group["sample/rotation_angle"].attrs["units"] = "degree"
        group["unrelated"] = h5py.ExternalLink("gone.h5", "/")
    return path


@pytest.mark.parametrize(
    "units", ["deg", "DEGREES", np.bytes_("Degree"), "rad", b"Radians", np.array([b"radian"])]
)
def test_angle_units_are_honoured(units):
    in_radians = "rad" in str(units).lower()
    check(recon(exchange(theta=np.radians(DEGREES) if in_radians else DEGREES, units=units)))


def test_angles_without_a_unit():
    assert "degrees" in info(exchange(units=None))["assumptions"][0]
    check(recon("scan.h5"))
    assert "--angle-unit" in refused(exchange(theta=np.radians(DEGREES), units=None))
    check(recon("scan.h5", "--angle-unit", "rad"))


def test_wrong_angles_are_refused_with_their_counts():
    assert "35 angles for 36" in refused(exchange(theta=DEGREES[:-1]))
    assert "1 of the 36 angles" in refused(exchange(theta=np.where(DEGREES == 10, np.nan, DEGREES)))
    assert "'mrad'" in refused(exchange(units="mrad"))
    assert "looks like degrees" in refused(exchange(units="rad"))


@pytest.mark.parametrize("theta", [None, np.zeros(36)])
def test_exchange_without_angles(theta):
    assert "180" in info(exchange(theta=theta))["assumptions"][0]
    check(recon("scan.h5"))
    with h5py.File(exchange(data=COUNTS[::-1], theta=theta), "a") as file:
        file["process/acquisition/rotation/rotation_start"] = [175.0]
        file["process/acquisition/rotation/rotation_step"] = [-5.0]
    check(recon("scan.h5"))


@pytest.mark.parametrize("axes", ["y:theta:x", "theta:x:y", "x:y:theta"])
def test_exchange_axes(axes):
    order = [["theta", "y", "x"].index(name) for name in axes.split(":")]
    with h5py.File(exchange(data=COUNTS.transpose(order), compression="gzip"), "a") as file:
        file["exchange/data"].attrs["axes"] = axes
    check(recon("scan.h5"))


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "<i2", ">i4", "u4", "i8", "f2", ">f4", "f8"])
def test_every_number_type(dtype):
    check(recon(exchange(data=COUNTS.astype(dtype))))


@pytest.mark.parametrize(
    "storage",
    [
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
        {},
        hdf5plugin.Bitshuffle(),
        hdf5plugin.LZ4(),
        hdf5plugin.Zstd(),
        hdf5plugin.Blosc(),
        hdf5plugin.Blosc(cname="zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    ],
)
@pytest.mark.parametrize("chunks", [(1, 5, 40), (7, 2, 16)])
def test_compression(storage, chunks):
    check(recon(exchange(chunks=chunks, **storage)))


def test_an_unknown_filter_is_named():
    assert "32013 (ZFP)" in refused(exchange(data=COUNTS.astype("f4"), **hdf5plugin.Zfp()))


def test_a_locked_and_read_only_file_opens():
    with h5py.File(exchange(), "a"):
        os.chmod("scan.h5", 0o444)
        check(recon("scan.h5"))


def test_whole_frame_chunks_are_decoded_once(slow_scan):
    with h5py.File(slow_scan) as source, h5py.File("packed.h5", "w") as file:
        for name, dataset in source["exchange"].items():
            chunks = (1, *dataset.shape[1:])
            file.create_dataset(f"exchange/{name}", data=dataset, chunks=chunks, compression="lzf")
    options = ("--device", "cpu", "--memory", "8MiB", "--roi", "90:110,90:110", "-v")
    assert "temporary file" in command("recon", "packed.h5", "-o", "a.npy", *options).stderr
    assert "temporary file" not in command("recon", slow_scan, "-o", "b.npy", *options).stderr
    assert np.array_equal(np.load("a.npy"), np.load("b.npy"))
    assert len(os.listdir()) == 5


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (1, 5, 40)}, {"chunks": (4, 5, 40), "fillvalue": 77}]
)
def test_an_aborted_scan_gives_its_frames(storage):
    with h5py.File("scan.h5", "w") as file:
        file["exchange/data_white"], file["exchange/theta"] = FLATS, DEGREES
        file.create_dataset("exchange/data", SHAPE, "u2", **storage)[:29] = COUNTS[:29]
    assert "frames 29 to 35" in refused("scan.h5")


def test_a_frame_that_is_missing_midway():
    for name, noun in (("data", "frames"), ("data_white", "flats")):
        with h5py.File(exchange(), "a") as file:
            file["exchange"][name][1] = 0
        assert f"{noun}: number 1 holds only zeros" in refused("scan.h5")


def test_no_darks_and_no_flats():
    with h5py.File(exchange(), "a") as file:
        del file["exchange/data_dark"]
    assert "no darks" in info("scan.h5")["assumptions"][0]
    check(recon("scan.h5"), plain_fbp(attenuation(dark=0)))
    with h5py.File("scan.h5", "a") as file:
        del file["exchange/data_white"]
    assert all(name in refused("scan.h5") for name in ("--flats", "--air-columns", "--input-kind"))


def test_nxtomo_as_its_library_writes_it():
    import pint
    from nxtomo import NXtomo

    unit, scan = pint.get_application_registry(), NXtomo()
    scan.instrument.detector.data = np.concatenate([FRAMES, COUNTS[:2], COUNTS[:1] * 0])
    scan.instrument.detector.image_key_control = np.concatenate([KEYS, [-1, -1, 3]])
    scan.sample.rotation_angle = np.concatenate([ANGLES, [90, 0, 7]]) * unit.degree
    scan.instrument.detector.x_pixel_size = 1.3 * unit.micrometer
    scan.instrument.detector.distance = 25 * unit.millimeter
    scan.energy = 19 * unit.keV
    scan.save("scan.nx", "entry0000")
    check(recon("scan.nx"))
    found = info("scan.nx")
    assert (found["format"], found["flats"], found["darks"]) == ("NXtomo", [3], 2)
    assert [found[key] for key in ("pixel_size", "distance", "energy")] == pytest.approx(
        [1.3e-6, 0.025, 19]
    )
    assert "3 frames" in found["assumptions"][0]


@pytest.mark.parametrize(
    ("entry", "kind"), [("entry", "u1"), ("entry0000", "i8"), ("entry1/tomo_entry", "f8")]
)
def test_nexus_entries_and_key_types(entry, kind):
    check(recon(nexus(entry=entry, keys=KEYS.astype(kind))))


def test_several_scans_in_a_file():
    nexus(entry="first", frames=FRAMES[..., ::-1])
    assert "--entry: first, second" in refused(nexus(entry="second", mode="a"))
    assert "first, second" in refused("scan.nx", "--entry", "third")
    check(recon("scan.nx", "--entry", "second"))
    check(recon("scan.nx::/second"))


def test_flats_before_and_after_are_interpolated():
    share = ((np.arange(36) + 0.5) / 36)[:, None, None]
    frames, keys = np.concatenate([FRAMES, 2 * FLATS]), np.concatenate([KEYS, [1, 1, 1]])
    expected = plain_fbp(attenuation(flat=FLATS.mean(0) * (1 + share)))
    for device in ("cpu", "gpu"):
        scan = nexus(frames=frames, keys=keys, angles=DEGREES)
        check(recon(scan, "--as-given", device=device), expected)


def test_the_axis_in_the_file_is_only_a_hint(slow_scan):
    with h5py.File(slow_scan) as file:
        frames = np.concatenate(
            [file["exchange/data_white"][:1, 80:82], file["exchange/data"][:, 80:82]]
        )
    with h5py.File(
        nexus(frames=frames, keys=[1] + [0] * 240, angles=np.arange(240) * 0.75), "a"
    ) as file:
        file["entry/instrument/detector/x_rotation_axis_pixel_position"] = 12.0
    assert info("scan.nx")["center_hint"] == 12
    assert json.loads(command("center", "scan.nx", "--json").stdout)["center"] == pytest.approx(
        95.5, abs=0.25
    )


def test_links_and_virtual_sources_resolve_from_their_own_file():
    Path("scan/raw").mkdir(parents=True)
    layout = h5py.VirtualLayout(FRAMES.shape, "u2")
    for name, part in (("a", slice(0, 5)), ("b", slice(5, 41))):
        with h5py.File(f"scan/raw/{name}.h5", "w") as file:
            file.create_dataset("frames", data=FRAMES[part], compression="gzip")
        layout[part] = h5py.VirtualSource(f"raw/{name}.h5", "frames", FRAMES[part].shape)
    nexus("scan/virtual.nx", frames=layout)
    nexus(
        "master.nx", frames=h5py.ExternalLink("scan/virtual.nx", "entry/instrument/detector/data")
    )
    check(recon("master.nx"))
    assert "is an input" in refusal("recon", "master.nx", "-o", "scan/raw/b.h5", "--overwrite")
    os.remove("scan/raw/a.h5")
    assert "raw/a.h5, which is missing" in refused("master.nx")
    os.remove("scan/virtual.nx")
    assert "scan/virtual.nx, which is missing" in refused("master.nx")


def test_a_virtual_dataset_with_a_hole():
    layout = h5py.VirtualLayout(FRAMES.shape, "u2")
    source = h5py.VirtualSource(exchange(data=FRAMES), "exchange/data", FRAMES.shape)
    layout[:10], layout[12:] = source[:10], source[12:]
    assert "frames 10 to 11" in refused(nexus(frames=layout))


def test_any_other_file_lists_its_candidates():
    with h5py.File("odd.h5", "w") as file:
        file["a/images"], file["a/frame_key"], file["b/rot_z"] = FRAMES, KEYS, ANGLES
    line = refusal("info", "odd.h5")
    assert "/a/images [41, 5, 40]" in line
    check(recon("odd.h5", *line.split("try: ")[1].split(";")[0].split()))
    parts = (
        "--flats",
        f"{exchange()}::/exchange/data_white",
        "--darks",
        "scan.h5::exchange/data_dark",
    )
    check(recon("scan.h5::/exchange/data", *parts, "--angles", "0:175", "--endpoint"))
    assert "/a/nothing" in refused("odd.h5", "--data", "/a/nothing")


def test_broken_files_are_refused_quickly():
    start, whole = time.monotonic(), Path(exchange()).read_bytes()
    for length in (0, 9, 700, len(whole) // 2, len(whole) - 100):
        Path("cut.h5").write_bytes(whole[:length])
        assert "cut.h5" in refused("cut.h5")
    for shape, chunks in (
        ((10**6, 60000, 60000), None),
        ((10**6, 60000, 60000), (1, 64, 64)),
        ((10**7,) * 2 + (10,), True),
    ):
        with h5py.File("huge.h5", "w") as file:
            file.create_dataset("exchange/data", shape, "u2", chunks=chunks)
        assert "huge.h5" in refused("huge.h5")
    nexus("a.nx", frames=h5py.ExternalLink("a.nx", "entry/instrument/detector/data"))
    assert "cycle" in refused("a.nx")
    assert "cycle" in refused(nexus(frames=h5py.SoftLink("/entry/instrument/detector/data")))
    assert time.monotonic() - start < 60
