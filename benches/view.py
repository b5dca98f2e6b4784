"""Times `backray view` from a new centre, or a new upright plane, to its reply's last byte.

python benches/view.py SCAN [--backray PATH] [--device NAME] [OPTIONS OF THE COMMAND]
"""

import argparse
import json
import statistics
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Any


def ask(address: str, route: str, **asked: Any) -> tuple[float, dict[str, Any]]:
    """The milliseconds that a picture took, and what is said of it."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()
    with direct.open(address.replace("/?", f"/{route}?"), json.dumps(asked).encode()) as reply:
        whole = reply.read()
    taken = 1e3 * (time.perf_counter() - start)
    return taken, json.loads(whole[4 : 4 + int.from_bytes(whole[:4], "little")])


def tell(name: str, times: list[float]) -> None:
    print(f"{name}: median {statistics.median(times):.0f} ms, most {max(times):.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan")
    parser.add_argument("--backray", default="backray")
    parser.add_argument("--device", default="auto")
    given, options = parser.parse_known_args()
    line = [given.backray, "view", given.scan, "--no-open", "--device", given.device, "--quiet"]
    with subprocess.Popen(line + options, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip() if server.stdout else ""
            first, facts = ask(address, "slice")
            print(f"the first slice: {first:.0f} ms")
            print(f"the first upright plane: {ask(address, 'upright')[0]:.0f} ms")
            steps = [{"center": facts["center"] + step / 10} for step in range(1, 32)]
            for name, side in (("whole", None), ("binned to 1024, as during a drag", 1024)):
                tell(name, [ask(address, "slice", settings=own, side=side)[0] for own in steps])
            places = range(1, facts["shape"][0], facts["shape"][0] // 8)
            for name, is_row in (("a column of each slice", False), ("a row of each", True)):
                tell(name, [ask(address, "upright", index=k, is_row=is_row)[0] for k in places])
            print(f"the coarse volume: {ask(address, 'volume')[0]:.0f} ms")
            status = Path(f"/proc/{server.pid}/status")
            if status.exists():
                print(*(row for row in status.read_text().splitlines() if "VmHWM" in row))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
