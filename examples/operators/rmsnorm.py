"""RMSNorm over each row, in BF16. A row of the wide case, 256 KiB, is more than one block can hold."""

import torch

CASES = {
    "32768x4096": {"rows": 32768, "columns": 4096},
    "4096x131072": {"rows": 4096, "columns": 131072},
}


def get_inputs(rows: int, columns: int) -> list[torch.Tensor | float]:
    return [torch.randn(rows, columns, dtype=torch.bfloat16), torch.randn(columns, dtype=torch.bfloat16), 1e-6]


def forward(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight, eps)
