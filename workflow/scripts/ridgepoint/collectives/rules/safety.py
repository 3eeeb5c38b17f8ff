"""Rules that cannot run, or that can do harm."""

from ridgepoint.collectives.rules.rule import Rule
from ridgepoint.collectives.vocabulary import impossible
from ridgepoint.errors import RidgepointError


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
