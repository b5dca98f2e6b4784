"""Beam hardening that is found, denoising, the scale, and the hints."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, distance_transform_edt

from support import EXPECTED, check, command, discs, error, exchange, recon, refused

THETA = np.arange(240) * np.pi / 240
SEVERAL = [(0, 0, 66, 0.01), (25, 15, 16, 0.012), (-25, -8, 20, 0.002), (0, -42, 10, -0.01)]
CORED = [(0, 0, 66, 0.014), (0, 0, 38, -0.001)]


def run(frames, *options, device="cpu"):
    """The slices of attenuation, and what was told of them."""
    np.save("scan.npy", frames.astype("f4"))
    center = (frames.shape[-1] - 1) / 2
    given = ("--angles", "0:180", "--input-kind", "attenuation", "--center", center, "--as-given")
    done = command(
        "recon", "scan.npy", "-o", "out.npy", "--device", device, "--overwrite", *given, *options
    )
    return np.load("out.npy"), done.stderr


def hardened(lengths):
    return -np.log(np.mean([np.exp(-lengths * factor) for factor in (0.4, 0.7, 1.1, 1.8)], 0))


def noisy(sinogram, noise, rows=2):
    shape = (len(sinogram), rows, sinogram.shape[1])
    return sinogram[:, None] + np.random.default_rng(0).normal(0, noise, shape)


@pytest.mark.parametrize("parts", [SEVERAL, CORED])
def test_hardening_is_undone_and_a_clean_sample_is_left(parts):
    frames = noisy(discs(160, THETA, parts), 0.003)
    truth, told = run(frames)
    assert "hardening" not in told
    kept, told = run(frames, "--beam-hardening", "auto")
    assert "none is made" in told
    assert np.array_equal(kept, truth)

    frames = noisy(hardened(discs(160, THETA, parts)), 0.003)
    body = binary_erosion(abs(truth[0] / parts[0][3] - 1) < 0.04, iterations=1)
    depth = distance_transform_edt(np.hypot(*np.ogrid[-79.5:80, -79.5:80]) < 66)

    def cupping(slices):
        return abs(1 - slices[0][body & (depth > 18)].mean() / slices[0][body & (depth < 8)].mean())

    before, told = run(frames)
    assert "--beam-hardening auto" in told
    after, told = run(frames, "--beam-hardening", "auto")
    assert cupping(after) < 0.25 * cupping(before)
    record = json.loads(Path("out.npy.json").read_text())
    assert record["parameters"]["beam_hardening"] == "auto"
    coefficients = re.search(r"--beam-hardening ([\d.,]+)", told)[1]
    assert list(map(float, coefficients.split(","))) == record["found"]["beam_hardening"]
    assert np.array_equal(run(frames, "--beam-hardening", coefficients)[0], after)


def test_denoising_beats_every_filter_and_measures_the_noise():
    random = np.random.default_rng(1)
    pores = [(*random.uniform(-30, 30, 2), random.uniform(2, 6), -0.01) for _ in range(20)]
    clean = discs(128, THETA, [(0, 0, 55, 0.02), *pores])
    truth, frames = run(noisy(clean, 0, 6))[0], noisy(clean, 0.04, 6)
    plain = run(frames)[0]
    found, told = run(frames, "--denoise")
    noise = float(re.search(r"noise of (\S+)", told)[1])
    assert noise == pytest.approx((plain - truth)[truth != 0].std(), rel=0.1)
    filtered = [run(frames, "--filter", name)[0] for name in ("cosine", "hamming", "hann")]
    assert error(found, truth) < 0.8 * min(error(slices, truth) for slices in filtered)
    assert error(run(frames, "--denoise", 0.3)[0], truth) > 2 * error(found, truth)
    assert np.array_equal(found == 0, plain == 0)


def test_a_scale_maps_two_values():
    check(recon(exchange(), "--scale", "0.01=5,0.03=-1"), 8 - 300 * EXPECTED)
    check(
        recon("scan.h5", "--settings", "out.npy", "--method", "direct", output="b.npy"),
        8 - 300 * EXPECTED,
    )


@pytest.mark.parametrize(
    "options",
    [
        ("--scale", "1=2,1=3"),
        ("--scale", "1,2"),
        ("--denoise", "1e9"),
        ("--denoise", "--method", "tv"),
    ],
)
def test_a_wrong_value_is_refused(options):
    assert options[0] in refused(exchange(), *options, status=2)


def test_plain_rings_are_named():
    frames = noisy(discs(160, THETA, SEVERAL), 0.003)
    assert "rings" not in run(frames)[1]
    frames += np.random.default_rng(2).normal(0, 0.02, 160)
    assert "--rings" in run(frames)[1]
    assert "rings" not in run(frames, "--rings")[1]
