"""Everything about a call that does not depend on addresses or values. It is worked out once for each kind of call."""

from dataclasses import dataclass, field

from ridgepoint.api import library
from ridgepoint.api.checks import common_device, result_shape
from ridgepoint.api.frameworks import Framework, Signature
from ridgepoint.api.matrix import Form
from ridgepoint.api.stacks import SOMEWHERE, Launches
from ridgepoint.build.catalog import LADDER, PORTABLE_SUFFIX
from ridgepoint.build.launcher import BIAS, TRANSPOSES, Args, Declined


@dataclass(slots=True)
class Route:
    """With neither launches nor copies, there is nothing to multiply."""

    device: int
    shape: tuple[int, ...]
    forms: dict[str, Form]
    near: dict[str, tuple[float, float]]  # the distances from out at which an input's extent meets out's
    copies: set[str] = field(default_factory=set)  # operands that the kernel cannot take in place
    launches: Launches | None = None
    swapped: bool = False  # they compute the transpose, bᵀ·aᵀ
    fused_bias: bool = False


def find_route(framework: Framework, kernel: str, alpha: float, beta: float, operands: dict[str, Signature]) -> Route:
    name = kernel.removesuffix(PORTABLE_SUFFIX)
    if name not in LADDER:
        raise ValueError(f"unknown kernel {kernel!r}; the kernels are {', '.join(LADDER)}")
    if beta and "out" not in operands:
        raise ValueError("beta scales out, so a beta other than 0 needs one")
    device = common_device(framework, operands)
    forms = {operand: framework.form(signature) for operand, signature in operands.items()}
    route = Route(device, result_shape(forms), forms, _near(forms) if "out" in forms else {})
    a, b, c = forms["a"], forms["b"], forms.get("out") or Form.dense(route.shape)
    if 0 in c.shape or a.shape[-1] == 0 or not alpha:  # as in BLAS, a and b are then not read
        return route

    with framework.on(device):
        launcher = library.launcher(name, framework.capability())

        def readable(form: Form) -> bool:
            return form.row_major or bool(launcher.features & TRANSPOSES and form.transposed().row_major)

        if not c.row_major and c.transposed().row_major and readable(a.transposed()) and readable(b.transposed()):
            a, b, c, route.swapped = b.transposed(), a.transposed(), c.transposed(), True
        route.fused_bias = "bias" in forms and not route.swapped and bool(launcher.features & BIAS)
        dense_bias = not route.fused_bias or forms["bias"].strides == (1,) or c.shape[-1] == 1
        in_place = {"a": readable(a), "b": readable(b), "out": c.row_major, "bias": dense_bias}
        route.copies = {operand for operand, fits in in_place.items() if not fits}
        if route.copies & {"a", "b"} and c.transposed().row_major and launcher.features & TRANSPOSES:
            route.copies.discard("out")  # with those copied, the transposed product will do
        if not route.copies:
            options = Args(portable=name != kernel, alpha=alpha, beta=beta, bias=SOMEWHERE * route.fused_bias)
            try:
                route.launches = Launches(launcher, options, a, b, c)
            except Declined as declined:
                raise ValueError(f"{name} declines {c.shape[-2]}×{c.shape[-1]}×{a.shape[-1]}: {declined}") from None
    return route


def _near(forms: dict[str, Form]) -> dict[str, tuple[float, float]]:
    extents = {operand: form.extent for operand, form in forms.items()}
    start, end = extents.pop("out")
    return {operand: (start - last, end - first) for operand, (first, last) in extents.items()}
