"""Times `backray view` from a change of the centre to the last byte of its reply.

python benches/view.py SCAN [--backray PATH] [--device NAME]
"""

import argparse
import json
import statistics
import subprocess
import time
import urllib.request


def ask(address: str, center: float | None, side: int | None) -> tuple[float, float]:
    """The milliseconds that a slice took, and its centre."""
    body = json.dumps({"settings": {"center": center}, "side": side}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()
    with direct.open(address.replace("/?", "/slice?"), body) as reply:
        whole = reply.read()
    taken = 1e3 * (time.perf_counter() - start)
    return taken, json.loads(whole[4 : 4 + int.from_bytes(whole[:4], "little")])["center"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan")
    parser.add_argument("--backray", default="backray")
    parser.add_argument("--device", default="auto")
    given = parser.parse_args()
    line = [given.backray, "view", given.scan, "--no-open", "--device", given.device, "--quiet"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip() if server.stdout else ""
            first, found = ask(address, None, None)
            print(f"the first slice: {first:.0f} ms")
            for name, side in (("whole", None), ("binned to 1024, as during a drag", 1024)):
                times = [ask(address, found + step / 10, side)[0] for step in range(1, 32)]
                print(f"{name}: median {statistics.median(times):.0f} ms, most {max(times):.0f} ms")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
