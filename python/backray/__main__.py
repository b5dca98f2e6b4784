"""The `backray` command."""

import os
import signal
import sys

from . import _native


def main() -> None:
    # The command handles Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Mesa's layer for choosing a display's card prints a false error where there is no display.
    if "XDG_RUNTIME_DIR" not in os.environ:
        os.environ["NODEVICE_SELECT"] = "1"
    sys.exit(_native.main(["backray", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
