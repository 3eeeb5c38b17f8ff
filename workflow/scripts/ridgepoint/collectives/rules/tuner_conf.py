"""tuner.conf, the form in which the plugin reads rules."""

import struct
import textwrap
from collections.abc import Iterable

from ridgepoint.collectives.rules.rule import ANY, Rule
from ridgepoint.collectives.vocabulary import ALGORITHMS, PROTOCOLS

# In the order of the library's numbers.
FUNCTIONS = ["broadcast", "reduce", "all_gather", "reduce_scatter", "all_reduce"]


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
