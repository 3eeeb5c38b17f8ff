import torch

CASES = {"cpu": {"n": 2}, "cuda": {"n": 1024}}


def get_inputs(n):
    return [torch.rand(n, 65536)]


def forward(x):
    return torch.softmax(x, dim=1)
