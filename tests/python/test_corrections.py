"""The corrections' options, from the command and from Python."""

import json

import numpy as np
import pytest

import backray
from support import (
    DEGREES,
    attenuation,
    check,
    command,
    discs,
    error,
    exchange,
    plain_fbp,
    recon,
    refused,
)

THETA = np.radians(DEGREES)
ARRAY = ("--angles", "0:180", "--input-kind", "attenuation")


def test_beam_hardening_is_the_polynomial():
    p = attenuation()
    expected = plain_fbp(p + 0.2 * p**2 - 0.05 * p**3)
    check(recon(exchange(), "--beam-hardening", "0.2,-0.05"), expected)
    check(backray.fbp(p, THETA, beam_hardening=np.array([0.2, -0.05]), device="cpu"), expected)
    found = backray.normalize(np.exp(-p), np.ones(p.shape[1:]), beam_hardening=0.3, device="cpu")
    check(found, p + 0.3 * p**2)


@pytest.mark.parametrize("kind", ["attenuation", "transmission"])
def test_spots_go_before_binning(kind):
    clean = np.repeat(discs(40, THETA, [(2, 4, 12, 0.01)])[:, None], 24, 1).astype("f4")
    spotted = clean.copy()
    spotted[::3, 9:12, 19:21] -= 0.4
    for name, data in {"clean": clean, "spotted": spotted}.items():
        np.save(f"{name}.npy", data if kind == "attenuation" else np.exp(-data))
    options = ("--angles", "0:180", "--input-kind", kind, "--bin", 4, "--rows", "8:12")
    slices = [recon(f"{name}.npy", *options) for name in ("clean", "spotted")]
    found = recon("spotted.npy", *options, "--zingers")
    assert error(found, slices[0]) < 0.1 * error(slices[1], slices[0])


def test_a_spot_has_a_size_and_a_threshold():
    frame = np.zeros((1, 30, 30), "f4")
    frame[0, 14, 8:20] = -0.3
    assert backray.remove_zingers(frame, device="cpu").min() < 0
    assert not backray.remove_zingers(frame, zinger_size=12, device="cpu").any()
    kept = backray.remove_zingers(frame, zinger_size=12, zinger_threshold=0.4, device="cpu")
    assert np.array_equal(kept, frame)


def test_the_centre_is_searched_for_in_a_range():
    theta = np.arange(180) * np.pi / 180
    sinogram = discs(200, theta, [(5, 9, 50, 0.01), (-20, 12, 8, 0.03)], center=110.3)
    np.save("s.npy", sinogram.astype("f4"))
    options = ("--center-range", "108:113", "--columns", "30:200", "--bin", 2, "--json")
    assert (
        abs(json.loads(command("center", "s.npy", *ARRAY, *options).stdout)["center"] - 110.3) < 0.5
    )
    assert abs(backray.find_center(sinogram, theta, center_range=(100, 120)) - 110.3) < 0.25
    with pytest.raises(ValueError, match="not found"):
        backray.fbp(sinogram, theta, "auto", center_range=(20, 60), device="cpu")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--zinger-size", 16),
        ("--zinger-threshold", 0),
        ("--ring-size", 10**9),
        ("--beam-hardening", "1e9"),
        ("--center-range", "50:60"),
    ],
)
def test_a_wrong_value_is_refused(option, value):
    assert option in refused(exchange(), option, value, status=2)
