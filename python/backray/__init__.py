"""Tomographic reconstruction on any GPU.

Projections are (angles, rows, columns), or one (angles, columns) sinogram. Angles are in radians,
lengths in metres and energies in keV. Slices are float32, (rows, y, x).

`device` is "auto", "gpu", "cpu", "all", or an adapter's number or name. `progress` is True for a
line on standard error once a call has lasted two seconds, False for none, or a function of
(task, done, total). Notices are warnings of the class `Notice`.
"""

import importlib as _importlib
import typing as _typing

from ._calibrate import calibrate
from ._corrections import fill_bad_pixels, normalize, paganin, remove_rings, remove_zingers
from ._fbp import Reconstructor, fbp, find_center
from ._files import Scan, Summary, info, read, recon
from ._iradon import iradon
from ._kernels import fft, transpose
from ._native import VERSION as _VERSION
from ._radon import radon
from ._running import Notice, adapters

if _typing.TYPE_CHECKING:
    from ._projector import Projector
    from ._solvers import cgls, sirt, tv

__version__ = _VERSION
__all__ = [
    "Notice",
    "Projector",
    "Reconstructor",
    "Scan",
    "Summary",
    "adapters",
    "calibrate",
    "cgls",
    "fbp",
    "fft",
    "fill_bad_pixels",
    "find_center",
    "info",
    "iradon",
    "normalize",
    "paganin",
    "radon",
    "read",
    "recon",
    "remove_rings",
    "remove_zingers",
    "sirt",
    "transpose",
    "tv",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> object:
    """Imports what brings in PyTorch or SciPy only once it is used."""
    if name in ("Projector", "cgls", "sirt", "tv"):
        return getattr(_importlib.import_module("._solvers", __name__), name)
    if name == "torch":
        return _importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
