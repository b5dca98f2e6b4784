"""Tomographic reconstruction on any GPU.

Projections are (angles, rows, columns), or one (angles, columns) sinogram. Angles are in radians,
lengths in metres and energies in keV. Slices are float32, (rows, y, x).

`device` is "auto", "gpu", "cpu", "all", or an adapter's number or name. `progress` is True for a
line on standard error once a call has lasted two seconds, False for none, or a function of
(task, done, total). Notices are warnings of the class `Notice`.
"""

from ._corrections import fill_bad_pixels, normalize, paganin, remove_rings, remove_zingers
from ._fbp import Reconstructor, fbp, find_center
from ._files import Scan, Summary, info, read, recon
from ._iradon import iradon
from ._kernels import fft, transpose
from ._native import VERSION as _VERSION
from ._running import Notice, adapters

__version__ = _VERSION
__all__ = [
    "Notice",
    "Reconstructor",
    "Scan",
    "Summary",
    "adapters",
    "fbp",
    "fft",
    "fill_bad_pixels",
    "find_center",
    "info",
    "iradon",
    "normalize",
    "paganin",
    "read",
    "recon",
    "remove_rings",
    "remove_zingers",
    "transpose",
]
