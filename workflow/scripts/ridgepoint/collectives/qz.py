"""qz.txt, the form in which people read and write rules."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from ridgepoint.collectives.rules import ANY, Rule
from ridgepoint.collectives.vocabulary import ALGORITHMS, COLLECTIVES, PROTOCOLS, canonical, format_size, parse_size
from ridgepoint.core.limits import read_text
from ridgepoint.errors import RidgepointError

TEXT_LIMIT = 16  # MiB, of rules and other files that people write
EXAMPLE = "all_reduce nodes=2 min_bytes=4K max_bytes=1M algo=tree proto=ll"
REQUIRED = ("min_bytes", "max_bytes", "algo", "proto")


def format_qz(rules: list[Rule], remarks: Iterable[str] = ()) -> str:
    lines = [f"# {' '.join(remark.split())}" for remark in remarks]
    for ranks, section in itertools.groupby(sorted(rules, key=lambda rule: -rule.ranks), lambda rule: rule.ranks):
        lines += ["", f"test_np={ranks}", *map(_qz_line, section)]
    return "".join(f"{line}\n" for line in lines)


def read_qz(path: Path) -> list[Rule]:
    return parse_qz(read_text(path, TEXT_LIMIT), str(path))


def parse_qz(text: str, origin: str) -> list[Rule]:
    rules: dict[Rule, int] = {}
    ranks = None
    for number, line in enumerate(text.splitlines(), start=1):
        glued = "=".join(part.strip() for part in line.partition("#")[0].lower().split("="))
        words = re.findall(r"[^\s,;]+", glued)
        try:
            if len(words) == 1 and words[0].startswith("test_np="):
                ranks = _count("test_np", words[0].removeprefix("test_np="))
            elif len(words) in (8, 9, 10) and "=" not in glued:
                rules.setdefault(_conf_rule(words), number)
            elif words:
                rules.setdefault(_rule(words, ranks), number)
        except ValueError as error:
            raise RidgepointError(f"{origin}, line {number}: {error}. A rule reads `{EXAMPLE}`") from error
    _refuse_overlaps(rules, origin)
    return list(rules)


def _qz_line(rule: Rule) -> str:
    nodes = "" if rule.nodes == ANY else f" nodes={rule.nodes}"
    sizes = f"min_bytes={format_size(rule.min_bytes)} max_bytes={format_size(rule.max_bytes)}"
    comment = f"  # {rule.speedup:.2f}x" if rule.speedup else ""
    return f"{rule.collective}{nodes} {sizes} algo={rule.algo} proto={rule.proto}{comment}"


def _rule(words: list[str], ranks: int | None) -> Rule:
    collective = _name("collective", words[0], COLLECTIVES)
    if ranks is None:
        raise ValueError("this rule has no `test_np=N` heading above it")
    fields: dict[str, str] = {}
    for word in words[1:]:
        key, _, value = word.partition("=")
        if key not in ("nodes", *REQUIRED) or key in fields:
            raise ValueError(f"{word!r} is an unknown or repeated field")
        fields[key] = value
    if missing := [key for key in REQUIRED if key not in fields]:
        raise ValueError(f"`{missing[0]}=` is missing")
    first, last = parse_size(fields["min_bytes"]), parse_size(fields["max_bytes"])
    if first is None or last is None:
        raise ValueError("a size is a whole number of bytes, or of K, M, G or T (powers of 1024)")
    if first > last:
        raise ValueError("min_bytes is larger than max_bytes")
    nodes = _count("nodes", fields["nodes"]) if "nodes" in fields else ANY
    if nodes > ranks:
        raise ValueError(f"{ranks} ranks cannot fill {nodes} nodes")
    algo, proto = _name("algorithm", fields["algo"], ALGORITHMS), _name("protocol", fields["proto"], PROTOCOLS)
    return Rule(collective, nodes, ranks, first, last, algo, proto)


def _conf_rule(cells: list[str]) -> Rule:
    """A line of tuner.conf, which is often all that is left of last year's rules."""
    collective, first, last, algo, proto, channels, nodes, ranks, *rest = cells
    if ranks == str(ANY) or {channels, *rest} != {str(ANY)}:
        raise ValueError(
            "a line of tuner.conf is read only with a rank count, and -1 for channels, numPipeOps and regBuff"
        )
    first, last = ("0" if first == str(ANY) else first), (str((1 << 63) - 1) if last == str(ANY) else last)
    fields = [f"{key}={value}" for key, value in zip(REQUIRED, (first, last, algo, proto), strict=True)]
    return _rule([collective, *fields, *([] if nodes == str(ANY) else [f"nodes={nodes}"])], _count("nRanks", ranks))


def _name(kind: str, word: str, known: dict[str, str]) -> str:
    if name := canonical(word, known):
        return name
    raise ValueError(f"{word!r} is not a known {kind} ({', '.join(known)})")


def _count(key: str, text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        raise ValueError(f"{key} must be a positive whole number, not {text!r}")
    return int(text)


def _refuse_overlaps(lines: dict[Rule, int], origin: str) -> None:
    """The plugin and the patch must agree, and a reader must not have to know which rule comes first."""
    furthest: dict[tuple[str, int], dict[int, Rule]] = {}
    for rule in sorted(lines, key=lambda rule: rule.min_bytes):
        earlier = furthest.setdefault((rule.collective, rule.ranks), {})
        for other in earlier.values():
            if other.max_bytes >= rule.min_bytes and (other.nodes == rule.nodes or ANY in (other.nodes, rule.nodes)):
                first, second = sorted((lines[other], lines[rule]))
                raise RidgepointError(
                    f"{origin}, lines {first} and {second}: both rules cover {format_size(rule.min_bytes)} bytes; "
                    "narrow or remove one"
                )
        earlier[rule.nodes] = rule
