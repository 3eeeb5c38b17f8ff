"""The call itself: check the operands, lay them out for a kernel, and launch it."""

from typing import Any

from ridgepoint.api.frameworks import Framework, framework_of
from ridgepoint.api.matrix import ITEM_BYTES, Matrix


def sgemm(a: Any, b: Any, out: Any = None, *, alpha: float = 1.0, beta: float = 0.0, kernel: str = "auto") -> Any:
    """Return `alpha·a·b + beta·out` for float32 CuPy arrays or torch CUDA tensors, in `out` if it is given.

    The work is queued on the caller's current stream, and the host does not wait for it. Operands whose rows are
    contiguous are read in place; any other view is first copied on the device.
    """
    from ridgepoint.build.catalog import LADDER, PORTABLE_SUFFIX

    name = kernel.removesuffix(PORTABLE_SUFFIX)
    if name not in LADDER:
        raise ValueError(f"unknown kernel {kernel!r}; the kernels are {', '.join(LADDER)}")
    if out is None and beta != 0:
        raise ValueError("beta scales out, so a beta other than 0 needs one")
    framework = framework_of(a)
    device = _check(framework, {"a": a, "b": b} | ({} if out is None else {"out": out}))
    with framework.on(device):
        if out is None:
            out = framework.empty(a.shape[0], b.shape[1])
        if 0 in out.shape:
            return out
        if a.shape[1] == 0 or alpha == 0:  # as in BLAS, a and b are then not read
            out[...] = out * beta if beta else 0
            return out
        left, right, result = map(framework.matrix, (a, b, out))
        if not result.row_major and result.transposed().row_major:
            left, right, result = right.transposed(), left.transposed(), result.transposed()
        left, right, target = (_row_major(framework, matrix) for matrix in (left, right, result))
        _launch(framework, name, name != kernel, left, right, target, float(alpha), float(beta))
        if target is not result:
            result.array[...] = target.array
        framework.written(out)
    return out


def _check(framework: Framework, operands: dict[str, Any]) -> int:
    """Returns their device."""
    for name, array in operands.items():
        if not isinstance(array, framework.array_type):
            raise TypeError(f"{name} must be a {type(framework).__name__} array like a, not {type(array).__name__}")
        if array.dtype != framework.float32:
            raise TypeError(f"{name} must be float32, not {array.dtype}")
        if array.ndim != 2:
            raise ValueError(f"{name} must have 2 dimensions, not shape {tuple(array.shape)}")
    devices = {name: framework.device_of(array, name) for name, array in operands.items()}
    if len(set(devices.values())) > 1:
        raise ValueError(f"the operands must be on one device, not on {devices}")
    a, b = framework.matrix(operands["a"]), framework.matrix(operands["b"])
    if a.shape[1] != b.shape[0]:
        raise ValueError(f"a's columns must match b's rows, but their shapes are {a.shape} and {b.shape}")
    if "out" in operands:
        out = framework.matrix(operands["out"])
        if out.shape != (a.shape[0], b.shape[1]):
            raise ValueError(f"out must have shape {(a.shape[0], b.shape[1])}, not {out.shape}")
        if out.overlaps(a) or out.overlaps(b) or (0 not in out.shape and out.overlaps_itself):
            raise ValueError("out overlaps a, b or itself in memory; give it memory of its own")
    return devices["a"]


def _row_major(framework: Framework, matrix: Matrix) -> Matrix:
    if matrix.row_major:
        return matrix
    copy = framework.empty(*matrix.shape)
    copy[...] = matrix.array
    return framework.matrix(copy)


def _launch(
    framework: Framework, name: str, portable: bool, a: Matrix, b: Matrix, c: Matrix, alpha: float, beta: float
) -> None:
    from ridgepoint.api.library import launcher
    from ridgepoint.build.launcher import Args, Declined

    args = Args(m=c.shape[0], n=c.shape[1], k=a.shape[1], a=a.address, b=b.address, c=c.address, alpha=alpha, beta=beta)
    args.lda, args.ldb, args.ldc = a.leading_dimension, b.leading_dimension, c.leading_dimension
    args.portable, args.stream = portable, framework.stream()
    kernel = launcher(name, framework.capability())
    try:
        args.workspace_bytes = kernel.plan(args).workspace_bytes
    except Declined as declined:
        raise ValueError(f"{name} declines {args.m}×{args.n}×{args.k}: {declined}") from None
    # Both frameworks reuse freed memory only on the stream that it was taken for, so no two streams share it.
    workspace = framework.empty(1, -(-args.workspace_bytes // ITEM_BYTES))
    args.workspace = framework.matrix(workspace).address
    kernel.launch(args)
