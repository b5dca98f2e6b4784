"""Draws the ratios that `peers.py --json` saved.

python benches/chart.py FIGURES.json docs/performance.svg
"""

import argparse
import json
from pathlib import Path

# A label, our work and the peer's.
BARS = [
    ("Backprojection, against nabu", "backproject/linear", "nabu"),
    ("Direct, host to host, against nabu", "fbp/direct host", "nabu host"),
    ("Fourier, resident, against ToMoBAR", "fbp/fourier resident", "ToMoBAR"),
    ("Fourier, host to host, against ToMoBAR", "fbp/fourier host", "ToMoBAR host"),
    ("Cone beam, resident, against ASTRA", "fdk resident", "ASTRA"),
    ("Cone beam, host to host, against ASTRA", "fdk host", "ASTRA host"),
    ("Ramp filter, against cuFFT in three steps", "filter", "cuFFT filter"),
    ("FFT of 2048, against cuFFT", "fft 2048", "cuFFT 2048"),
    ("FFT of 4096, against cuFFT", "fft 4096", "cuFFT 4096"),
    ("Transpose, against cuBLAS", "transpose/f32 8192x8192", "geam 8192x8192"),
]
LEFT, TOP, STEP, LONGEST = 300, 44, 28, 340


def chart(title: str, ratios: dict[str, float]) -> str:
    scale, bottom = LONGEST / max(ratios.values()), TOP + STEP * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + LONGEST + 60}" '
        f'height="{bottom + 28}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{title}</text>',
    ]
    for index, (label, ratio) in enumerate(ratios.items()):
        y, length = TOP + STEP * index, round(scale * ratio)
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{label}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length}" height="20" fill="#3274a1"/>',
            f'<text x="{LEFT + max(length, round(scale)) + 6}" y="{y + 15}">{ratio:.1f}×</text>',
        ]
    even = LEFT + round(scale)
    parts += [
        f'<path d="M{even} {TOP - 6}V{bottom}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{even}" y="{bottom + 16}" text-anchor="middle">as fast</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    figures = json.loads(arguments.figures.read_text("utf-8"))
    ours = {row["name"]: row["seconds"] for row in figures["backray"]["results"]}
    ratios = {label: figures["peers"][peer] / ours[name] for label, name, peer in BARS}
    title = f"backray's speed over the CUDA tools': {figures['backray']['name']}"
    arguments.picture.write_text(chart(title, ratios), "utf-8")


if __name__ == "__main__":
    main()
