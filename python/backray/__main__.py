"""The `backray` command."""

import signal
import sys

from . import _native
from ._running import quieten_drivers


def main() -> None:
    # The command handles Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    quieten_drivers()
    sys.exit(_native.main(["backray", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
