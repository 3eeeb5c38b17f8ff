import torch

CASES = {"cpu": {"n": 128}, "cuda": {"n": 8192}}


def get_inputs(n):
    return [torch.rand(n, n)]


def forward(x):
    return torch.relu(x)
