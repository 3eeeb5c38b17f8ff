"""The rows that a spreadsheet adds below a table, which look like tests."""

import math
import re
import statistics
from collections.abc import Sequence

LABEL = re.compile(
    r"\W*+((grand ?|sub-?)?totals?|sum|summary|overall|avg|average|mean|median|std(_?dev|ev)?|合计|总计|小计|平均值?)"
    r"( *\(.*\))?\W*",
    re.IGNORECASE,
)
# So many rows at a file's end are also checked by their numbers.
LAST_ROWS = 10


def is_summary(label: str, figures: Sequence[float], above: Sequence[Sequence[float]]) -> bool:
    """For a label that is unknown, or that a test could have too, such as `max`: the figures must show it."""
    if len(above) < 2:
        return False
    columns = list(zip(*above, strict=True))
    repeats = all(min(column) == max(column) for column in columns[:-1])  # their mean is as good as another repeat
    return any(
        all(
            math.isclose(summarise(column), figure, rel_tol=1e-3)
            for column, figure in zip(columns, figures, strict=True)
        )
        for summarise in ((math.fsum, statistics.fmean, min, max) if label and not repeats else (math.fsum,))
    )
