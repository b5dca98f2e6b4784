"""The projector as a PyTorch module. Only importing this needs PyTorch."""

from typing import Any

import numpy as np
import torch

from ._projector import Operator, Projector

__all__ = ["Projection"]


class _Apply(torch.autograd.Function):
    """A linear map, whose gradient is its transpose."""

    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, operator: Operator) -> torch.Tensor:
        ctx.operator = operator
        host = values.detach().to("cpu", torch.float32).numpy().reshape(-1, *operator.domain)
        out = np.empty((len(host), *operator.range), np.float32)
        for item, result in zip(host, out, strict=True):
            operator(item, out=result)
        result = torch.from_numpy(out.reshape(*values.shape[:-3], *operator.range))
        return result.to(values.device, values.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Apply.apply(gradient, ctx.operator.T), None


class Projection(torch.nn.Module):
    """Applies a `backray.Projector`, or its transpose `A.T`, with gradients of any order.

    It takes (..., rows, n, n) to (..., angles, rows, columns), or back, with any batch axes in
    front. The arithmetic is float32. Tensors pass through the host's memory, wherever they are, and
    the result has the input's device and type.
    """

    def __init__(self, A: Projector | Operator) -> None:
        super().__init__()
        if not isinstance(A, Operator):
            raise TypeError(f"A must be a backray.Projector, not {type(A).__name__}")
        self.A = A

    @property
    def T(self) -> "Projection":
        """The module of the transpose."""
        return Projection(self.A.T)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if tuple(values.shape[-3:]) != self.A.domain:
            shape = tuple(values.shape)
            raise ValueError(f"the tensor's shape must end in {self.A.domain}, but is {shape}")
        if not values.is_floating_point():
            raise TypeError(f"the tensor must hold floating-point numbers, not {values.dtype}")
        result: torch.Tensor = _Apply.apply(values, self.A)
        return result

    def extra_repr(self) -> str:
        return repr(self.A)
