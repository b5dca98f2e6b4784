"""Devices, notices and progress."""

import atexit
import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from . import _native

Progress = bool | Callable[[str, int, int], object]
DeviceChoice = str | int

_QUIET_SECONDS = 2.0
_devices: dict[tuple[int, str], _native.Device] = {}
# Where warnings go instead, on a worker whose own would not be seen.
relayed: ContextVar[list[str] | None] = ContextVar("relayed", default=None)
atexit.register(_native.stop_all)


class Notice(UserWarning):
    """Something that backray assumed, repaired or could not use."""


class Watcher:
    """Receives what one call has to say."""

    def __init__(self, progress: Progress = False, *, notices: bool = True) -> None:
        self._progress, self._notices = progress, notices
        self._start = time.monotonic()

    def notice(self, is_warning: bool, text: str) -> None:
        if is_warning and (kept := relayed.get()) is not None:
            kept.append(text)
        elif is_warning and self._notices:
            # Blame the first caller outside this package.
            level, frame = 1, sys._getframe()
            while frame.f_back and frame.f_globals.get("__package__") == __package__:
                level, frame = level + 1, frame.f_back
            warnings.warn(text, Notice, stacklevel=level)
        else:
            logging.getLogger("backray").info(text)

    def progress(self, task: str, done: int, total: int) -> None:
        if callable(self._progress):
            self._progress(task, done, total)
        elif self._progress and time.monotonic() > self._start + _QUIET_SECONDS:
            line = f"{task}: {done} of {total}"
            print(f"\r{line:50}", end="\n" if done == total else "", file=sys.stderr, flush=True)


def quieten_drivers() -> None:
    """Mesa prints false errors where there is no display, while it looks for one."""
    if sys.platform == "linux" and "XDG_RUNTIME_DIR" not in os.environ:
        os.environ.setdefault("NODEVICE_SELECT", "1")


def open_device(choice: DeviceChoice) -> _native.Device:
    """Each process opens a device once, and so keeps its compiled shaders."""
    key = (os.getpid(), str(choice))
    if key not in _devices:
        quieten_drivers()
        _devices.setdefault(key, _native.Device(key[1], Watcher()))
    return _devices[key]


def adapters() -> list[dict[str, Any]]:
    """Every GPU adapter with its limits and kernel parameters, as `backray adapters --json`."""
    quieten_drivers()
    return list(json.loads(_native.adapters(Watcher())))
