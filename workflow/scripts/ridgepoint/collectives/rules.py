"""A tuning rule: whether it can run safely, and how the plugin reads it from tuner.conf."""

import struct
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

from ridgepoint.collectives.vocabulary import ALGORITHMS, PROTOCOLS, format_range, impossible
from ridgepoint.errors import RidgepointError

ANY = -1
# In the order of the library's numbers.
FUNCTIONS = ["broadcast", "reduce", "all_gather", "reduce_scatter", "all_reduce"]


@dataclass(frozen=True)
class Rule:
    collective: str
    nodes: int  # or ANY
    ranks: int
    min_bytes: int
    max_bytes: int
    algo: str
    proto: str
    speedup: float | None = field(default=None, compare=False)

    @property
    def choice(self) -> str:
        return f"{self.algo}-{self.proto}"

    def describe(self) -> str:
        sizes = format_range(self.min_bytes, self.max_bytes)
        return f"{self.collective} {self.choice} at {sizes} on {self.ranks} ranks"

    def covers(self, size: int) -> bool:
        return self.min_bytes <= size <= self.max_bytes

    def applies_to(self, collective: str, nodes: int, ranks: int) -> bool:
        return (collective, ranks) == (self.collective, self.ranks) and self.nodes in (nodes, ANY)


def runnable(rules: list[Rule]) -> list[Rule]:
    return [rule for rule in rules if not impossible(rule.collective, rule.choice)]


def refuse_impossible(rules: list[Rule], origin: object) -> None:
    for rule in rules:
        if reason := impossible(rule.collective, rule.choice):
            raise RidgepointError(f"{origin}: the rule `{rule.describe()}` cannot run: {reason}. Correct or remove it")


def ll128_warning(rules: list[Rule]) -> list[str]:
    if not (forcing := [rule for rule in rules if rule.proto == "ll128"]):
        return []
    more = f" and {len(forcing) - 1} more" if len(forcing) > 1 else ""
    return [
        "LL128 can silently corrupt data where NCCL has not enabled it, and is forced by "
        f"`{forcing[0].describe()}`{more}. Measuring with NCCL_PROTO=LL128 enables it regardless, so a win does not "
        "show that it is safe. The plugin and the patch use it only where it is enabled; never set NCCL_PROTO to make "
        "such a rule take effect."
    ]


def conf_line(rule: Rule) -> str:
    collective = rule.collective.replace("_", "")
    return f"{collective},{rule.min_bytes},{rule.max_bytes},{rule.algo},{rule.proto},-1,{rule.nodes},{rule.ranks}"


def format_conf(rules: list[Rule], remarks: Iterable[str] = ()) -> str:
    # Other tuners read 255 bytes at a time, and would take the rest of a longer comment for a rule.
    comments = [f"# {part}" for remark in remarks for part in textwrap.wrap(remark, 200 if remark.isascii() else 60)]
    header = "# colltype,minbytes,maxbytes,algorithm,protocol,channels,nNodes,nRanks"
    return "".join(f"{line}\n" for line in [*comments, header, *map(conf_line, rules)])


def rules_hash(rules: list[Rule]) -> str:
    """What each rank logs for the file that `format_conf` writes: kernels/tuner/rule_file.h computes the same."""
    value = 0xCBF29CE484222325
    for rule in rules:
        choice = list(ALGORITHMS).index(rule.algo), list(PROTOCOLS).index(rule.proto)
        message = FUNCTIONS.index(rule.collective), rule.min_bytes, rule.max_bytes
        for byte in struct.pack("=10q", *message, *choice, ANY, rule.nodes, rule.ranks, ANY, ANY):
            value = (value ^ byte) * 0x100000001B3 % (1 << 64)
    return f"{value:016x}"
