"""What fails a CI job."""

from ridgepoint.compare.differences import Unmatched
from ridgepoint.compare.verdicts import Judged


def regressions(rows: list[Judged], only_in_a: list[Unmatched], allowed_pct: float) -> list[str]:
    """A kernel that broke has no time to be slower with, and must not pass for that."""
    slower = [(row, 100 * (1 / row.ratio - 1)) for row in rows if row.verdict == "slower"]
    broken = [f"{row.kernel} at {', '.join(row.shapes)} failed in B ({row.status})" for row in only_in_a if row.failed]
    return [f"{row.kernel} at {row.shape} is {pct:.1f}% slower" for row, pct in slower if pct > allowed_pct] + broken
