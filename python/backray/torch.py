"""The projector as a PyTorch module. Only importing this needs PyTorch."""

from typing import Any

import torch

from ._linear import Linear

__all__ = ["Projection"]


class _Apply(torch.autograd.Function):
    """A linear map, whose gradient is its transpose."""

    @staticmethod
    def forward(values: torch.Tensor, operator: Linear) -> torch.Tensor:
        data = values.detach() if values.is_cuda else values.detach().cpu().float().numpy()
        return torch.as_tensor(operator(data)).to(values.device, values.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[torch.Tensor, Linear], output: Any) -> None:
        ctx.operator = inputs[1]

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Apply.apply(gradient, ctx.operator.T), None

    @staticmethod
    def jvp(ctx: Any, tangent: torch.Tensor, _: None) -> Any:
        return _Apply.apply(tangent, ctx.operator)

    @staticmethod
    def vmap(_: Any, axes: tuple[int, None], values: torch.Tensor, operator: Linear) -> Any:
        return _Apply.apply(values.movedim(axes[0], 0), operator), 0


class Projection(torch.nn.Module):
    """Applies a `backray.Projector`, or its transpose `A.T`, with gradients of any order.

    It takes (..., rows, n, n) to (..., angles, rows, columns), or back, with any batch axes in
    front. The arithmetic is float32. The result has the input's device and type. A CUDA tensor
    stays on its card, and others pass through the host's memory. `torch.func` can transform it.
    """

    def __init__(self, A: Linear) -> None:
        super().__init__()
        if not isinstance(A, Linear):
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
