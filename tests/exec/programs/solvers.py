"""Prints, as JSON, the residuals of torch's factorisations and solves, on matrices well and ill conditioned."""

import json

import torch

SIDE = 8192  # a smaller Cholesky is left to cuSOLVER
torch.manual_seed(0)


def residual(got, wanted):
    return float((got - wanted.double()).norm() / wanted.double().norm())


def residuals(general, definite):
    identity = torch.eye(SIDE, device="cuda")
    permutation, lower, upper = (factor.double() for factor in torch.linalg.lu(general))
    yield "lu", residual(permutation @ lower @ upper, general)
    factor = torch.linalg.cholesky(definite)
    yield "cholesky", residual(factor.double() @ factor.double().T, definite)
    solution = torch.linalg.solve_triangular(factor, general, upper=False).double()
    yield "solve_triangular", residual(factor.double() @ solution, general)
    q, r = (factor.double() for factor in torch.linalg.qr(general))
    yield "qr", residual(q @ r, general)
    yield "qr's orthogonality", residual(q.T @ q, identity)
    values, vectors = (factor.double() for factor in torch.linalg.eigh(definite))
    yield "eigh", residual(vectors * values @ vectors.T, definite)
    yield "eigh's orthogonality", residual(vectors.T @ vectors, identity)


def matrices():
    u, v = (torch.linalg.qr(torch.randn(SIDE, SIDE, device="cuda", dtype=torch.float64))[0] for _ in range(2))
    for digits in (1, 6):
        values = torch.logspace(0, -digits, SIDE, device="cuda", dtype=torch.float64)
        yield f"condition 1e{digits}", u * values @ v.T, u * values @ u.T
    # Rows and columns of very different sizes, and a Gaussian process's kernel, whose entries decay to nothing.
    scales = torch.logspace(4, -4, SIDE, device="cuda", dtype=torch.float64)
    points = torch.rand(SIDE, 1, device="cuda", dtype=torch.float64).sort(dim=0).values * 40
    kernel = (-((points - points.T) ** 2)).exp() + 1e-2 * torch.eye(SIDE, device="cuda")
    yield "graded", scales[:, None] * u * scales, kernel


found = {}
for kind, general, definite in matrices():
    found |= {f"{name}, {kind}": value for name, value in residuals(general.float(), definite.float())}
print(json.dumps(found))
