"""Writes small scans as Zeiss's scanners do."""

import functools
import struct
from pathlib import Path

import numpy as np

from support import COUNTS


def compound(path, streams):
    """A compound file of version 4, as [MS-CFB] has it, whose siblings each hang on the last."""
    end, none = 0xFFFFFFFE, 0xFFFFFFFF
    large, small = (bytearray(), [], 4096), (bytearray(), [], 64)

    def put(space, data):
        store, table, size = space
        start, count = len(table), -(-len(data) // size)
        store += data.ljust(count * size, b"\0")
        table += [*range(start + 1, start + count), end]
        return start

    def words(values, size):
        return struct.pack(f"<{len(values)}I", *values) + b"\xff" * (-4 * len(values) % size)

    def add(children):
        following = none
        for name in sorted(children, key=lambda name: (len(name), name.upper()), reverse=True):
            own = children[name]
            if isinstance(own, dict):
                entries.append((name, 1, following, add(own), 0, 0))
            else:
                start = put(small if len(own) < 4096 else large, own)
                entries.append((name, 2, following, none, start, len(own)))
            following = len(entries)
        return following

    def entry(name, kind, right, child, start, size):
        fields = (name.encode("utf-16le"), 2 * len(name) + 2, kind, 1, none, right, child)
        return struct.pack("<64sHBBIII36xIQ", *fields, start, size)

    tree, entries = {}, []
    for name, data in streams.items():
        *storages, own = name.split("/")
        functools.reduce(lambda node, key: node.setdefault(key, {}), storages, tree)[own] = data
    top = add(tree)
    root = ("Root Entry", 5, none, top, put(large, small[0]), len(small[0]))
    directory = put(large, b"".join(entry(*own) for own in [root, *entries]))
    small_table = put(large, words(small[1], 4096))
    counts = (small_table - directory, 1, directory, 0, 4096, small_table)
    counts += (len(large[1]) - small_table, end, 0)
    header = struct.pack("<Q16x5H6x9I", 0xE11AB1A1E011CFD0, 62, 4, 0xFFFE, 12, 6, *counts)
    header += words([len(large[1])], 436)
    table = words([*large[1], 0xFFFFFFFD], 4096)
    Path(path).write_bytes(header.ljust(4096, b"\0") + large[0] + table)


def zeiss(changes=(), images=COUNTS, path="scan/part.txrm"):
    count, rows, columns = images.shape
    values = {
        "ImageInfo/NoOfImages": count,
        "ImageInfo/ImageHeight": rows,
        "ImageInfo/ImageWidth": columns,
        "ImageInfo/DataType": 5 if images.dtype == "u2" else 10,
        "ImageInfo/XrayGeometry": 1,
        "ImageInfo/pixelsize": 25.0,
        "ImageInfo/Angles": np.arange(count + 4) * 10.0,
        "ImageInfo/StoRADistance": [-50.0] * count,
        "ImageInfo/DtoRADistance": [150.0] * count,
        "ReferenceData/DataType": 10,
        "ReferenceData/Image": np.full((rows, columns), 120.0),
        "AutoRecon/CenterShift": 2.0,
        **{f"ImageData{k // 100 + 1}/Image{k + 1}": image for k, image in enumerate(images)},
        **dict(changes),
    }
    arrays = {name: np.asarray(value) for name, value in values.items() if value is not None}
    types = {"f": "<f4", "i": "<u4", "u": "<u2"}
    Path(path).parent.mkdir(exist_ok=True)
    compound(path, {name: a.astype(types[a.dtype.kind]).tobytes() for name, a in arrays.items()})
    return Path(path)
