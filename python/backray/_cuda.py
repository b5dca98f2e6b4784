"""Passes CUDA tensors and CuPy arrays to the kernels without leaving the card.

Their own memory cannot be shared. So Vulkan makes a buffer, CUDA's driver maps it, and DLPack lends
it to the array's library, which copies into it and out of it on its own stream.
"""

import ctypes
import functools
import math
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_int32, c_int64, c_uint, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from . import _native

Work = Callable[[_native.Buffer, _native.Buffer], bool]

_DLPACK_CUDA, _DLPACK_FLOAT, _OPAQUE_FD = 2, 2, 1
# Larger buffers are given back after each call.
_KEPT_VALUES = 64 << 20
_kept: dict[tuple[_native.Device, int], list["_Shared"]] = {}
_turn = threading.Lock()
_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class _MemoryHandle(ctypes.Structure):
    """CUDA_EXTERNAL_MEMORY_HANDLE_DESC."""

    _fields_ = [("type", c_int), ("fd", c_int64 * 2), ("size", c_uint64), ("flags", c_uint * 17)]


class _MemoryRange(ctypes.Structure):
    """CUDA_EXTERNAL_MEMORY_BUFFER_DESC."""

    _fields_ = [("offset", c_uint64), ("size", c_uint64), ("flags", c_uint * 17)]


class _Tensor(ctypes.Structure):
    """DLManagedTensor. It has no deleter, since it is only lent for a call."""

    _fields_ = [
        ("data", c_uint64),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
        ("manager", c_void_p * 2),
    ]


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if code := getattr(_driver(), name)(*arguments):
        raise OSError(f"CUDA's {name} failed with error {code}")


@functools.cache
def _card(ordinal: int) -> tuple[bytes, c_void_p]:
    """Its UUID, and the context that PyTorch and CuPy use."""
    card, uuid, context = c_int(), ctypes.create_string_buffer(16), c_void_p()
    _call("cuDeviceGet", byref(card), ordinal)
    _call("cuDeviceGetUuid", uuid, card)
    _call("cuDevicePrimaryCtxRetain", byref(context), card)
    return uuid.raw, context


def _call_on(ordinal: int, name: str, *arguments: object) -> None:
    _call("cuCtxPushCurrent_v2", _card(ordinal)[1])
    try:
        _call(name, *arguments)
    finally:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))


def _release(pid: int, ordinal: int, memory: c_void_p, address: c_uint64) -> None:
    if pid == os.getpid():
        _call_on(ordinal, "cuMemFree_v2", address)
        _call_on(ordinal, "cuDestroyExternalMemory", memory)


class _Shared:
    """Room for float32 values that both sides see. DLPack takes it as a flat array."""

    def __init__(self, device: _native.Device, ordinal: int, size: int) -> None:
        if (exported := device.export(4 * size)) is None:
            raise OSError("the device cannot export memory")
        self.buffer, descriptor, length, uuid = exported
        memory, address, self.size = c_void_p(), c_uint64(), size
        try:
            if uuid != _card(ordinal)[0]:
                raise OSError("the array is on another card")
            handle = _MemoryHandle(_OPAQUE_FD, (descriptor, 0), length)
            _call_on(ordinal, "cuImportExternalMemory", byref(memory), byref(handle))
        except OSError:
            os.close(descriptor)
            raise
        weakref.finalize(self, _release, os.getpid(), ordinal, memory, address).atexit = False
        part = byref(_MemoryRange(0, length))
        _call_on(ordinal, "cuExternalMemoryGetMappedBuffer", byref(address), memory, part)
        place, shape = (_DLPACK_CUDA, ordinal), ctypes.pointer(c_int64(size))
        self._tensor = _Tensor(address.value, place, 1, _DLPACK_FLOAT, 32, 1, shape)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._tensor.device[1]

    def __dlpack__(self, **_: object) -> object:
        return _capsule(byref(self._tensor), b"dltensor", None)


def library(values: object) -> Any:
    """PyTorch or CuPy, if these are values of theirs on a card."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(values, torch.Tensor) and values.is_cuda:
        return torch
    return cupy if cupy and isinstance(values, cupy.ndarray) else None


def check_real(name: str, values: Any) -> None:
    if values.is_complex() if library(values).__name__ == "torch" else values.dtype.kind == "c":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")


def as_float32(values: Any) -> Any:
    if library(values).__name__ == "torch":
        return values.detach().float()
    return values.astype("float32", copy=False)


def card_of(values: Any) -> Any:
    """A context in which their card is the current one."""
    xp = library(values)
    return xp.cuda.device(values.device.index) if xp.__name__ == "torch" else values.device


def to_host(values: Any) -> Any:
    """A NumPy array, if they are on a card."""
    if (xp := library(values)) is None:
        return values
    return values.get() if xp.__name__ == "cupy" else values.detach().float().cpu().numpy()


def like(result: Any, values: Any) -> Any:
    """A NumPy array, put on the card if `values` are there."""
    if (xp := library(values)) is None:
        return result
    if xp.__name__ == "torch":
        return xp.from_numpy(result).to(values.device)
    with values.device:
        return xp.asarray(result)


def into(out: Any, result: Any) -> Any:
    """Fills the caller's array on a card, if there is one."""
    if out is None:
        return result
    if library(out) is not library(result) or (out.shape, out.dtype) != (
        result.shape,
        result.dtype,
    ):
        raise ValueError(f"out must be float32 of shape {tuple(result.shape)}, like the input")
    out[...] = result
    return out


def run(
    device: _native.Device,
    values: Any,
    shape: Sequence[int],
    work: Work,
    swapped: tuple[bool, bool] = (False, False),
    prepare: Callable[[Any], None] | None = None,
) -> Any:
    """Does `work` from one buffer to another of `shape`. None if the two cannot share a card.

    `swapped` says which of the buffers have their third and second last axes exchanged. `prepare`
    fills the second, if `work` reads it.
    """
    xp, shapes = library(values), (tuple(values.shape), tuple(shape))
    if xp.__name__ == "torch":
        values, ordinal = values.detach(), values.device.index
    else:
        ordinal = values.device.id

    def wait() -> None:
        cuda = xp.cuda
        (cuda.current_stream if xp.__name__ == "torch" else cuda.get_current_stream)().synchronize()

    with _turn, card_of(values):
        sizes, pair = [math.prod(own) for own in shapes], _kept.pop((device, ordinal), [])
        try:
            if not pair or max(sizes) > min(own.size for own in pair):
                pair.clear()
                larger = [max(sizes)] * 2 if max(sizes) <= _KEPT_VALUES else sizes
                pair = [_Shared(device, ordinal, size) for size in larger]
        except (OSError, MemoryError):
            return None
        flat = [xp.from_dlpack(own)[:size] for own, size in zip(pair, sizes, strict=True)]
        source, found = (
            own.reshape(*axes[:-3], axes[-2], axes[-3], axes[-1]).swapaxes(-3, -2)
            if is_swapped
            else own.reshape(axes)
            for own, axes, is_swapped in zip(flat, shapes, swapped, strict=True)
        )
        try:
            source[...] = values
            if prepare:
                prepare(found)
            wait()
            if not work(pair[0].buffer, pair[1].buffer):
                return None
            result = xp.empty_like(flat[1]).reshape(shapes[1])
            result[...] = found
            # The next call may come on another stream, and overwrites the buffer.
            wait()
            return result
        finally:
            # The library reads each description once more as it drops its view.
            del flat, source, found
            if max(sizes) <= _KEPT_VALUES:
                _kept[device, ordinal] = pair
