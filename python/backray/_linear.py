"""Linear maps between arrays, which SciPy takes as matrices on flat vectors."""

import math
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats

# Some of SciPy's solvers take only its own subclasses.
if TYPE_CHECKING or find_spec("scipy") is None:

    class LinearOperator:
        def __init__(self, dtype: np.dtype[Any], shape: tuple[int, int]) -> None:
            self.dtype, self.shape = dtype, shape

        def dot(self, other: object) -> Any:
            raise TypeError(f"a product with {type(other).__name__} needs SciPy")

else:
    from scipy.sparse.linalg import LinearOperator


class Linear(LinearOperator):
    """A linear map. If SciPy is installed, it is one of its `LinearOperator`s.

    Attributes:
        domain: The shape of what it takes.
        range: The shape of what it gives.
        shape: Its shape as a matrix.
    """

    def __init__(self, domain: tuple[int, int, int], range: tuple[int, int, int]) -> None:
        super().__init__(np.dtype(np.float32), (math.prod(range), math.prod(domain)))
        self.domain, self.range = domain, range

    def __call__(self, values: Any) -> Any:
        raise NotImplementedError

    def _transpose(self) -> "Linear":
        raise NotImplementedError

    def _adjoint(self) -> "Linear":
        return self._transpose()

    H = property(_adjoint)

    @property
    def T(self) -> "Linear":
        """The exact transpose."""
        return self._transpose()

    def matvec(self, vector: ArrayLike) -> Floats:
        """Applies it to a flat vector, or to a matrix of one column."""
        if np.size(vector) != self.shape[1]:
            raise ValueError(f"the vector must have {self.shape[1]} values, not {np.size(vector)}")
        result: Floats = self(np.reshape(vector, self.domain))
        return result.reshape((-1, 1) if np.shape(vector) == (self.shape[1], 1) else -1)

    def rmatvec(self, vector: ArrayLike) -> Floats:
        """Applies its transpose likewise."""
        return self.T.matvec(vector)

    _matvec, _rmatvec = matvec, rmatvec

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, Linear):
            return Product(self, other)
        if np.ndim(other) == 1:
            return self.matvec(other)
        is_matrix = np.ndim(other) == 2 and np.shape(other)[0] == self.shape[1] > 1
        return self.dot(other) if is_matrix or isinstance(other, LinearOperator) else self(other)

    def __repr__(self) -> str:
        return f"<backray.{type(self).__name__} from {self.domain} to {self.range}>"


class Product(Linear):
    """One map after another, such as `A.T @ A`."""

    def __init__(self, outer: Linear, inner: Linear) -> None:
        if outer.domain != inner.range:
            raise ValueError(f"{outer} cannot follow {inner}")
        super().__init__(inner.domain, outer.range)
        self._outer, self._inner = outer, inner

    def __call__(self, values: Any) -> Any:
        return self._outer(self._inner(values))

    def _transpose(self) -> "Product":
        return Product(self._inner.T, self._outer.T)
