"""Reconstruction on Dask: `pip install backray[dask]`.

Each worker process takes the least used GPU of its machine, so start one worker for each GPU, with
one thread.
"""

import contextlib
import functools
import getpass
import itertools
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import dask.array as da
import distributed
import locket
import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _fbp, _files, _layout, _native
from ._files import Path, Summary
from ._running import DeviceChoice, Notice, Progress, Watcher, adapters, relayed
from ._settings import FILE_OPTIONS, encode

__all__ = ["fbp", "recon"]

_SLAB = 16
# The operating system lets go of these when a worker ends, however it ends.
_claims: list[Any] = []


@functools.cache
def _claim_gpu(pid: int) -> DeviceChoice:
    real = [gpu for gpu in adapters() if gpu["hardware"] and not gpu["error"]]
    gpus = [gpu["index"] for gpu in real if gpu["backend"] == real[0]["backend"]]
    for turn in itertools.count() if len(gpus) > 1 else ():
        for index in gpus:
            name = f"backray-{getpass.getuser()}-gpu-{index}-{turn}.lock"
            claim = locket.lock_file(os.path.join(tempfile.gettempdir(), name), timeout=0)
            try:
                claim.acquire()
            except locket.LockError:
                continue
            _claims.append(claim)
            return int(index)
    return "auto"


def _own(device: DeviceChoice) -> DeviceChoice:
    return _claim_gpu(os.getpid()) if device == "auto" else device


@contextlib.contextmanager
def _notices() -> Iterator[list[str]]:
    kept: list[str] = []
    token = relayed.set(kept)
    try:
        yield kept
    finally:
        relayed.reset(token)


def _slab(
    band: Any,
    theta: list[float] | None,
    center: float | None,
    options: dict[str, Any],
    height: int,
    slices: tuple[int, int],
) -> Any:
    """Some slices, from the rows that they need of a detector of `height`."""
    options = {**options, "device": _own(options.get("device", "auto"))}
    data, (_, _, columns) = _arrays.stack("projections", band)
    with _notices() as notices:
        inner = _fbp.Reconstructor((height, columns), theta, center, **options)._inner
        out = np.empty((slices[1] - slices[0], *inner.slice_shape), np.float32)
        inner.run(data, (height, slices), out, Watcher())
    for text in notices:
        distributed.warn(text, Notice)
    return out


def fbp(
    projections: Any,
    theta: ArrayLike | None = None,
    center: float | Literal["auto"] | None = None,
    **options: Any,
) -> Any:
    """`backray.fbp` on a Dask array of (angles, rows, columns), giving a lazy one of (z, y, x).

    Each chunk of rows gives one of slices, whose task reads the rows that those need.
    With `center="auto"`, the centre is found now, once.
    """
    array = da.asarray(projections)
    if array.ndim == 2:
        volume = fbp(array[:, None], theta, center, **options)
        return volume[0] if len(volume) == 1 else volume
    if array.ndim != 3:
        raise ValueError(f"projections must be (angles, rows, columns), not {array.shape}")
    if unusable := options.keys() & {"out", "progress"}:
        raise TypeError(
            f"{' and '.join(sorted(unusable))}: the result is lazy, so that is up to Dask"
        )
    views = _layout.views(theta, options.get("vectors"), array.shape[0])
    radians = None if theta is None else views
    if center == "auto":
        center = _fbp.search(array, radians, options)
    options.pop("center_range", None)
    on_cpu: dict[str, Any] = {**options, "device": "cpu"}
    planner = _fbp.Reconstructor(array.shape[1:], radians, center, **on_cpu)._inner
    height = array.shape[1]
    # Chunks of whole frames would make one task of the whole scan.
    whole = array.numblocks[1] == 1 and height > 4 * _SLAB
    array = array.rechunk({0: -1, 1: 4 * _SLAB if whole else array.chunks[1], 2: -1})

    def slab(slices: tuple[int, int]) -> Any:
        first, end = planner.rows_for(height, slices)
        fixed = {"theta": radians, "center": center, "options": options, "height": height}
        return da.map_blocks(
            functools.partial(_slab, slices=slices, **fixed),
            array[:, first:end].rechunk(-1),
            chunks=(slices[1] - slices[0], *planner.slice_shape),
            meta=np.empty((0, 0, 0), np.float32),
        )

    count = planner.slices(height)
    ends = (row * count // height for row in itertools.accumulate(array.chunks[1], initial=0))
    return da.concatenate([slab(own) for own in itertools.pairwise(ends) if own[0] < own[1]])


def _absolute(source: Path, is_path: bool) -> str:
    """Leaves alone what names no file, such as a dataset or START:STOP."""
    head, *dataset = os.fspath(source).split("::", 1)
    if is_path or os.path.exists(head) or set(head) & set("*?["):
        head = os.path.abspath(head)
    return "::".join([head, *dataset])


def _slices(input: list[str], options: dict[str, Any]) -> int:
    options = {name: value for name, value in options.items() if name != "device"}
    return _native.count_slices(input, encode({**options, "preview": None}), Watcher(notices=False))


def _unfinished_shards(output: str) -> int | None:
    """How a stopped run was cut, which may not suit today's number of workers."""
    for stem in (os.path.realpath(output), os.path.join(output, ".backray")):
        with (
            contextlib.suppress(OSError, ValueError, KeyError),
            open(f"{stem}.partial/state.json", encoding="utf-8") as file,
        ):
            return int(json.load(file)["shards"])
    return None


def _memory() -> int | None:
    """A task's share of half its worker's limit, since Dask pauses a worker well below it."""
    worker = distributed.get_worker()
    limit = worker.memory_manager.memory_limit
    usual = distributed.system.MEMORY_LIMIT // 4
    return int(min(usual, limit // 2 // worker.state.nthreads)) if limit else None


def _shard(
    input: list[str], output: str, options: dict[str, Any], decide_only: bool = False
) -> tuple[Summary, list[str]]:
    options = dict(options)
    device = _own(options.pop("device", "auto"))
    with _notices() as notices:
        return _files.run(input, output, options, device, False, decide_only, _memory()), notices


def recon(
    input: Path | Sequence[Path],
    output: Path,
    *,
    client: distributed.Client | None = None,
    shards: int | None = None,
    retries: int = 3,
    progress: Progress = True,
    **options: Any,
) -> Summary:
    """`backray.recon` on a cluster, into one Zarr store or TIFF folder that all workers can reach.

    One task decides the centre and the range. Then each of `shards` tasks does a range of slices,
    and one that is run again does only what is missing.

    Args:
        client: By default the current one.
        shards: By default two for each worker, with at least 16 slices each.
        retries: How often Dask runs a task again that has raised.
        progress: As elsewhere, counted in shards.
        options: As for `backray.recon`.
    """
    if "shard" in options:
        raise TypeError("the shards are Dask's to hand out; give their number as `shards`")
    client = client or distributed.get_client()
    # Workers may have another working folder.
    input = [_absolute(part, True) for part in _files.listed(input)]
    output = os.path.abspath(output)
    for name in FILE_OPTIONS:
        value = options.get(name)
        if isinstance(value, str | os.PathLike):
            options[name] = _absolute(value, name == "preview")
        elif isinstance(value, list | tuple):
            options[name] = [_absolute(part, False) for part in value]

    def call(function: Any, *arguments: Any) -> Any:
        return client.submit(function, *arguments, pure=False).result()

    if shards is None:
        shards = _unfinished_shards(output) if options.get("resume") else None
    if shards is None:
        workers = max(1, len(client.nthreads()))
        shards = max(1, min(2 * workers, call(_slices, input, options) // _SLAB))
    watcher, said = Watcher(progress), set()

    def heard(result: tuple[Summary, list[str]]) -> Summary:
        # Every shard opens the scan, and so repeats what there is to say of it.
        for text in result[1]:
            if text not in said:
                said.add(text)
                watcher.notice(True, text)
        return result[0]

    decided = heard(call(_shard, input, output, {**options, "shard": (0, shards)}, True))
    if decided.complete:
        return decided
    parts = [{**options, "shard": (index, shards), "resume": True} for index in range(shards)]
    tasks = [client.submit(_shard, input, output, p, pure=False, retries=retries) for p in parts]
    summaries = []
    for task in distributed.as_completed(tasks, loop=client.loop):
        summaries.append(heard(task.result()))
        watcher.progress("shards", len(summaries), shards)
    # The worker that was giving the volume its name may be the one that died.
    if not any(summary.complete for summary in summaries):
        summaries.append(heard(call(_shard, input, output, parts[0])))
    return replace(
        decided,
        # The last shard widens it if any voxel lay outside.
        range=next((summary.range for summary in summaries if summary.complete), decided.range),
        complete=any(summary.complete for summary in summaries),
        computed=min(decided.shape[0], sum(summary.computed for summary in summaries)),
        filled_pixels=sum(summary.filled_pixels for summary in summaries),
        unfilled_pixels=sum(summary.unfilled_pixels for summary in summaries),
    )
