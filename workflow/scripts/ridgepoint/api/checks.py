"""What `sgemm` asks of its operands, as far as their types and shapes tell."""

from itertools import zip_longest

from ridgepoint.api.frameworks import Framework, Signature
from ridgepoint.api.matrix import Form

OVERLAP = "out overlaps a, b, bias or itself in memory; give it memory of its own"


def common_device(framework: Framework, operands: dict[str, Signature]) -> int:
    for name, (dtype, *_) in operands.items():
        if dtype != framework.float32:
            raise TypeError(f"{name} must be float32, not {dtype}")
    devices = {name: framework.device_number(device, name) for name, (_, device, *_) in operands.items()}
    if len(set(devices.values())) > 1:
        raise ValueError(f"the operands must be on one device, not on {devices}")
    return devices["a"]


def result_shape(forms: dict[str, Form]) -> tuple[int, ...]:
    a, b = forms["a"].shape, forms["b"].shape
    for name, shape in (("a", a), ("b", b)):
        if len(shape) < 2:
            raise ValueError(f"{name} must have at least 2 dimensions, not shape {shape}; index it with None")
    if a[-1] != b[-2]:
        raise ValueError(f"a's columns must match b's rows, but their shapes are {a} and {b}")
    sizes = list(zip_longest(reversed(a[:-2]), reversed(b[:-2]), fillvalue=1))[::-1]
    if any(left != right and 1 not in (left, right) for left, right in sizes):
        raise ValueError(f"the stacks of a and b must match or broadcast, but their shapes are {a} and {b}")
    shape = (*(right if left == 1 else left for left, right in sizes), a[-2], b[-1])

    if "bias" in forms and forms["bias"].shape != shape[-1:]:
        raise ValueError(f"bias must have shape {shape[-1:]}, a value for each column, not {forms['bias'].shape}")
    if "out" in forms and forms["out"].shape != shape:
        raise ValueError(f"out must have shape {shape}, not {forms['out'].shape}")
    if "out" in forms and forms["out"].overlaps_itself:
        raise ValueError(OVERLAP)
    return shape
