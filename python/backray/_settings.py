"""Keyword arguments as the native module's settings, which say what each may be."""

import difflib
import json
import math
import os
from typing import Any

import numpy as np

from . import _native

_DECLARED = _native.declared()
OPTIONS = {name for name, *_ in _DECLARED} | {"mask", "settings"}
INPUT_OPTIONS = {name for name, is_input, _, _ in _DECLARED if is_input} | {"settings"}
FILE_OPTIONS = {name for name, _, is_file, _ in _DECLARED if is_file} | {"settings"}
_LISTS = {name for name, _, _, is_list in _DECLARED if is_list}


def _plain(name: str, value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, slice | range) and name == "projections":
        return [_plain(name, part) for part in (value.start, value.stop, value.step or 1)]
    if isinstance(value, slice | range) and name == "skip":
        return [_plain("an entry of skip", value)]
    if name == "skip" and isinstance(value, tuple | list | np.ndarray):
        return [_plain("an entry of skip", part) for part in value]
    if isinstance(value, slice | range):
        if value.step not in (None, 1):
            raise ValueError(f"{name} cannot have a step")
        value = (value.start, value.stop)
    if isinstance(value, dict):
        return {key: _plain(name, part) for key, part in value.items()}
    if isinstance(value, tuple | list) and (len(value) == 2 or name in _LISTS):
        return [_plain(name, part) for part in value]
    if np.ndim(value) != 0:
        raise ValueError(f"{name} takes a name, a number or a pair; use `fbp` for arrays")
    if isinstance(value, float | np.floating) and math.isfinite(value):
        # A float32 stands for the number that it prints as.
        return float(str(value))
    if isinstance(value, np.bool_ | np.integer):
        return value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str) and os.name == "posix" and not value.isascii():
        # A name need not be UTF-8, and this is how serde reads its bytes.
        name_bytes = os.fsencode(value)
        if name_bytes.decode(errors="replace") != value:
            return {"Unix": list(name_bytes)}
    return value if value is None or isinstance(value, int) else str(value)


def encode(options: dict[str, Any]) -> str:
    if unknown := options.keys() - OPTIONS:
        nearest = difflib.get_close_matches(min(unknown), OPTIONS, 1, 0)[0]
        names = ", ".join(sorted(unknown))
        raise TypeError(f"{names}: not among the options; the nearest is {nearest}")
    values = {name: _plain(name, value) for name, value in options.items()}
    if "mask" in values and not values.get("no_mask"):
        values["no_mask"] = not values["mask"]
    values.pop("mask", None)
    if values.get("filter", "") is None:
        values["filter"] = "none"
    return json.dumps(values)
