"""`ridgepoint.bench`"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ridgepoint.measure.op.row import Row


def bench(
    fn: Callable[..., Any], *inputs: Any, reference: Callable[..., Any] | None = None, accuracy: str | int = ""
) -> "Row":
    """Check `fn(*inputs)` against `reference` in float64, and time it from a cold L2 beside that reference.

    The result has the fields of a row of `ridgepoint op`; `ms` is None if `fn` is wrong, or if the inputs are on the
    CPU. Without a reference it is timed unchecked. `accuracy`, such as "tf32", declares less than the reference's.
    The inputs are torch tensors, CuPy arrays or plain values, and are left as they are: each call gets new values.
    """
    from ridgepoint.ops.pytorch.operator import require_torch

    require_torch()
    from ridgepoint.measure.op.given import assess_given

    return assess_given(fn, inputs, reference, str(accuracy))
