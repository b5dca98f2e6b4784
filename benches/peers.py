"""Times backray beside the CUDA tools, in one run on one NVIDIA card, against the speed targets.

    python benches/peers.py [PATH_TO_BACKRAY] [--json FILE] [--iterative]

It needs CuPy, nabu, ToMoBAR and ASTRA; with --iterative, only the first and the last,
and backray's Python package.
"""

import argparse
import json
import subprocess
from pathlib import Path

import astra_peer
import cuda_peers

# Our work, the peer's, and how many times faster we mean to be.
TARGETS = [
    ("backproject/linear", "nabu", 4.3),
    ("backproject-one/linear", "nabu", 1.5),
    ("backproject/oversample4", "nabu", 6.0),
    *((f"fft {n}", f"cuFFT {n}", 0.75) for n in (256, 512, 1024, 2048, 4096, 3000)),
    *((f"fft {n}", f"cuFFT {n}", 0.5) for n in (65536, 4099)),
    *((f"fft {n}", f"cuFFT {n}", 0.85) for n in (16384, 1 << 20, "4096x4096")),
    ("filter", "cuFFT filter", 2.0),
    ("transpose/f32 8192x8192", "geam 8192x8192", 0.9),
    ("pad-transpose/f32 8192x8192", "geam 8192x8192", 0.9),
    ("pad-transpose/f32 8191x4097", "geam 8191x4097", 0.9),
    ("fbp/fourier resident", "ToMoBAR", 4.0),
    ("fbp/direct host", "nabu host", 4.0),
    ("fbp/fourier host", "ToMoBAR host", 7.0),
    ("fdk resident", "ASTRA", 2.5),
    ("fdk host", "ASTRA host", 3.0),
]
ITERATIVE = [
    ("project", "ASTRA forward", 6.0),
    ("sirt/direct iteration", "ASTRA SIRT", 6.0),
    ("sirt/fourier iteration", "ASTRA SIRT", 25.0),
    ("sirt/cone iteration", "ASTRA cone SIRT", 1.7),
    ("sirt/tilted iteration", "ASTRA tilted SIRT", 1.3),
    ("sirt/lamino iteration", "ASTRA lamino SIRT", 1.3),
]
# Our work, and the most milliseconds that it should take.
LIMITS = [("fbp/fourier resident", 0.6), ("rings", 2.0), ("paganin", 1.5)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backray", nargs="?", default="target/release/backray")
    parser.add_argument("--json", type=Path, help="also save every figure")
    parser.add_argument("--iterative", action="store_true", help="only projection and SIRT")
    arguments = parser.parse_args()

    command = [arguments.backray, "bench", "--json", "--device", "auto", "--size", "2048"]
    command += ["--only", "project", "--only", "iteration"] * arguments.iterative
    device = json.loads(subprocess.check_output(command))["devices"][0]
    ours = {row["name"]: row for row in device["results"]}
    peers = astra_peer.iterative()
    if not arguments.iterative:
        peers |= (
            cuda_peers.kernels() | cuda_peers.nabu() | cuda_peers.tomobar() | astra_peer.times()
        )
    if arguments.json:
        arguments.json.write_text(json.dumps({"backray": device, "peers": peers}, indent=1))

    print(f"{device['name']}, {device['driver']}\n")
    print("| work | ms | error | peer | ms | ratio | target |\n" + "| --- " * 7 + "|")
    for name, peer, target in ITERATIVE if arguments.iterative else TARGETS + ITERATIVE:
        own, ratio = ours[name], peers[peer] / ours[name]["seconds"]
        cells = (
            f"{own['seconds'] * 1e3:.4f} | {own['error']:.0e} | {peer} | {peers[peer] * 1e3:.4f}"
        )
        print(f"| {name} | {cells} | {ratio:.2f} | {target}{' MISSED' * (ratio < target)} |")
    if arguments.iterative:
        print(f"\nOn random poses, projection differs by {astra_peer.random_poses():.1e}")
        return
    for name, limit in LIMITS:
        milliseconds, error = ours[name]["seconds"] * 1e3, ours[name]["error"]
        verdict = f"at most {limit} ms{' MISSED' * (milliseconds > limit)}"
        print(f"| {name} | {milliseconds:.4f} | {error:.0e} | | | | {verdict} |")
    print(f"\nFDK differs from ASTRA's by {astra_peer.difference(arguments.backray):.1e}")


if __name__ == "__main__":
    main()
