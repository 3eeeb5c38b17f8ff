"""The order in which the kernels hold a head's channels.

Tensor cores add 16 channels at a time and round toward zero. Once a sum holds a large term, each later step rounds at
that term's size, so an outlier channel costs least if it comes last. Any channel may be the outlier. Those come last
that torch's kernel rounds least, so that none fares much worse than it does there.
"""

from __future__ import annotations

import triton
import triton.language as tl
from triton.language import constexpr, tensor

GROUP = constexpr(8)  # channels that stay together: one of torch's steps, and a sector of memory


@triton.constexpr_function
def span_of(width: int, span: int) -> int:
    return min(span, max(16, 1 << (width - 1).bit_length()))


@triton.constexpr_function
def order_of_groups(width: int, span: int) -> int:
    """In a span, as hexadecimal digits from the lowest. torch ends a sum with groups 0, 4, 8… and with the last."""
    count = span // GROUP.value
    last = (width - 1) // GROUP.value % count
    groups = sorted(range(count), key=lambda group: (group in (0, last), (group - 1) % 4))
    return sum(group << 4 * place for place, group in enumerate(groups))


@triton.jit
def channels_at(places: tensor, WIDTH: constexpr, SPAN: constexpr) -> tensor:
    """`places` are a range of whole groups. A channel stays within its SPAN, which is the most that one sum takes."""
    OWN: constexpr = span_of(WIDTH, SPAN)
    WORD: constexpr = tl.uint64 if OWN > 64 else tl.uint32
    digit = ((places & (OWN - GROUP)) >> 1).to(WORD)
    group = (tl.cast(order_of_groups(WIDTH, OWN), WORD) >> digit).to(tl.int32) & 15
    return tl.max_contiguous(tl.multiple_of(group * GROUP + (places & ~(OWN - GROUP)), GROUP), GROUP)
