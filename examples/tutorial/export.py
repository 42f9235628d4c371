"""Exports a model with a custom layer through both of PyTorch's exporters, with an input and its answer."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import hardswish


def layer(a: torch.Tensor, weight: torch.Tensor, mode: str, rows: int, scale: float) -> torch.Tensor:
    shift = scale * weight[:rows].sum(0)
    return hardswish(a) + shift if mode == "add" else hardswish(a) * shift


class Current(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(45.0).reshape(5, 3, 3, 1).sin())

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        if not torch.onnx.is_in_onnx_export():
            return b + layer(a, self.weight, "add", 5, 0.25)
        attributes: dict[str, Any] = {"mode": "add", "rows": 5, "scale": 0.25}
        return b + torch.onnx.ops.symbolic(
            "tutorial::HSwish", (a, self.weight), attributes, dtype=a.dtype, shape=a.shape, version=1
        )


class HSwish(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, a: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return layer(a, weight, "add", 5, 0.25)

    @staticmethod
    def symbolic(graph: Any, a: Any, weight: Any) -> Any:
        return graph.op("tutorial::HSwish", a, weight, mode_s="add", rows_i=5, scale_f=0.25)


class Legacy(Current):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return b + HSwish.apply(a, self.weight)


def main() -> None:
    torch.manual_seed(0)
    a, b = 3 * torch.randn(1, 3, 3, 3), torch.randn(1, 1, 3, 3)
    np.savez("input.npz", a=a.numpy(), b=b.numpy())
    np.save("expected.npy", Current()(a, b).detach().numpy())
    names: dict[str, Any] = {"input_names": ["a", "b"], "output_names": ["y"]}
    torch.onnx.export(Current().eval(), (a, b), "current.onnx", **names)
    torch.onnx.export(Legacy().eval(), (a, b), "legacy.onnx", dynamo=False, **names)


if __name__ == "__main__":
    main()
