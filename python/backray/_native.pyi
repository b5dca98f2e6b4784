from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ._running import Watcher

VERSION: str

class Device:
    def __init__(self, choice: str, watcher: Watcher) -> None: ...
    @property
    def is_cpu(self) -> bool: ...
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
        self, device: Device, theta: list[float], degrees: bool, settings: str, watcher: Watcher
    ) -> None: ...
    def run(self, projections: NDArray[Any], out: NDArray[Any], watcher: Watcher) -> None: ...

def correct(
    device: Device,
    data: NDArray[Any],
    shape: Sequence[int],
    steps: dict[str, Any],
    out: NDArray[Any],
    watcher: Watcher,
) -> None: ...
def find_center(
    projections: NDArray[Any], columns: int, theta: list[float], watcher: Watcher
) -> float: ...
def weights(degrees: list[float]) -> list[float]: ...
def recon(device: Device, arguments: list[str], decide_only: bool, watcher: Watcher) -> str: ...
def read(
    arguments: list[str], pixels: bool, watcher: Watcher
) -> tuple[str, list[NDArray[Any]]]: ...
def adapters(watcher: Watcher) -> str: ...
def main(arguments: list[str]) -> int: ...
def stop_all() -> None: ...
