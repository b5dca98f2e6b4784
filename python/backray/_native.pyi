from collections.abc import Sequence
from os import PathLike
from typing import Any

from numpy.typing import NDArray

from ._running import Watcher

_Path = str | PathLike[str]

VERSION: str

class Buffer: ...

class Device:
    def __init__(self, choice: str, watcher: Watcher) -> None: ...
    @property
    def is_cpu(self) -> bool: ...
    def export(self, bytes: int) -> tuple[Buffer, int, int, bytes] | None: ...
    def fft(
        self,
        data: NDArray[Any],
        shape: Sequence[int],
        inverse: bool,
        out: NDArray[Any],
        watcher: Watcher,
    ) -> None: ...
    def transpose(
        self,
        data: NDArray[Any],
        shape: Sequence[int],
        bytes: int,
        out: NDArray[Any],
        watcher: Watcher,
    ) -> None: ...

class Reconstructor:
    slice_shape: tuple[int, int]
    def __init__(
        self, device: Device, layout: dict[str, Any], options: str, watcher: Watcher
    ) -> None: ...
    def slices(self, height: int) -> int: ...
    def run_on_gpu(self, rows: int, data: Buffer, out: Buffer, watcher: Watcher) -> bool: ...
    def rows_for(self, height: int, slices: tuple[int, int]) -> tuple[int, int]: ...
    def run(
        self,
        band: NDArray[Any],
        part: tuple[int, tuple[int, int]] | None,
        out: NDArray[Any],
        watcher: Watcher,
    ) -> None: ...

class Projector:
    volume_shape: tuple[int, int, int]
    is_planar: bool
    def __init__(
        self, device: Device, layout: dict[str, Any], options: str, watcher: Watcher
    ) -> None: ...
    def apply(
        self, transposed: bool, data: NDArray[Any], out: NDArray[Any], watcher: Watcher
    ) -> None: ...
    def apply_on_gpu(
        self, transposed: bool, data: Buffer, out: Buffer, items: int, watcher: Watcher
    ) -> None: ...
    def edges(self) -> list[list[list[int]]]: ...
    def model(
        self, asked: dict[str, Any], found: dict[str, Any]
    ) -> tuple[list[int], list[int], list[list[list[int]]]]: ...
    def solve_on_gpu(
        self,
        asked: dict[str, Any],
        found: dict[str, Any],
        data: Buffer,
        out: Buffer,
        watcher: Watcher,
    ) -> bool: ...
    def solve(
        self, asked: dict[str, Any], data: NDArray[Any], volume: NDArray[Any], watcher: Watcher
    ) -> float: ...

def radon(
    device: Device, image: NDArray[Any], radians: list[float], out: NDArray[Any], watcher: Watcher
) -> None: ...
def correct(
    device: Device,
    data: NDArray[Any],
    shape: Sequence[int],
    steps: dict[str, Any],
    out: NDArray[Any],
    watcher: Watcher,
) -> None: ...
def calibrate(
    projections: NDArray[Any],
    shape: tuple[int, int, int],
    theta: list[float] | None,
    lamino: bool,
    watcher: Watcher,
) -> str: ...
def find_center(
    projections: NDArray[Any], columns: int, theta: list[float], options: str, watcher: Watcher
) -> float: ...
def weights(degrees: list[float]) -> list[float]: ...
def declared() -> list[tuple[str, bool, bool, bool]]: ...
def count_slices(inputs: Sequence[_Path], options: str, watcher: Watcher) -> int: ...
def recon(
    device: Device,
    paths: tuple[Sequence[_Path], _Path, _Path | None],
    options: str,
    decide_only: bool,
    default_memory: int | None,
    watcher: Watcher,
) -> str: ...
def read(
    input: _Path, options: str, pixels: bool, watcher: Watcher
) -> tuple[str, list[NDArray[Any]]]: ...
def adapters(watcher: Watcher) -> str: ...
def main(arguments: list[str]) -> int: ...
def stop_all() -> None: ...
