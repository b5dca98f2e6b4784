"""Tunes twice from the global default, and times what that finds beside the built-in rows.

    python benches/tuner.py [PATH_TO_BACKRAY]

Nothing else may use the card meanwhile. Your own tuned file is neither read nor changed.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time

# Every kernel that `backray bench` times alone.
WORKS = ("backproject", "filter", "fft", "transpose")


def times(backray: str, tune: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        # With the driver's cache of shaders, a second search would get further than the first.
        caches = {"__GL_SHADER_DISK_CACHE_PATH": folder, "MESA_SHADER_CACHE_DIR": folder}
        environment = {**os.environ, **caches, "BACKRAY_CONFIG_DIR": folder}
        if tune:
            start = time.perf_counter()
            subprocess.check_call([backray, "tune", "--from-defaults"], env=environment)
            print(f"tuning took {time.perf_counter() - start:.0f} s", flush=True)
        works = [f"--only={work}" for work in WORKS]
        command = [backray, "bench", "--json", "--device", "gpu", *works]
        report = json.loads(subprocess.check_output(command, env=environment))
    rows = report["devices"][0]["results"]
    return {row["name"]: row["seconds"] for row in rows if row["name"] != "copy"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backray", nargs="?", default="target/release/backray")
    backray = parser.parse_args().backray
    known = times(backray, tune=False)
    for run in (1, 2):
        for name, seconds in times(backray, tune=True).items():
            excess = seconds / known[name] - 1
            verdict = " MISSED" * (excess > 0.05)
            print(f"run {run}, {name}: {seconds * 1e3:.4f} ms, {excess:+.1%}{verdict}", flush=True)


if __name__ == "__main__":
    main()
