import torch

CASES = {"cpu": {"n": 128}, "cuda": {"n": 2048}}


def get_inputs(n):
    return [torch.rand(n, n), torch.rand(n, n)]


def forward(a, b):
    return a @ b
