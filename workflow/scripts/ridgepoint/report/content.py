"""What a report is made of. All text is plain: each template escapes it for its own format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from ridgepoint.report.table import Table


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # set in bold, before the text


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Picture:
    file: str
    description: str


@dataclass(frozen=True)
class Definitions:
    entries: list[tuple[str, str]]


class Highlights(Definitions):
    """Each term is a figure to quote."""


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Card:
    """For what is too wordy for a table's row. A fact is sentences, or lines of code; an empty one is left out."""

    title: str
    facts: Mapping[str, str | list[str]]


@dataclass(frozen=True)
class Cards:
    entries: list[Card]


@dataclass(frozen=True)
class Appendix:
    """A long table: folded on the page, and in Markdown a link to its file."""

    title: str
    file: str
    table: Table


Block = Paragraph | Heading | Picture | Definitions | Command | Cards | Table | Appendix
Blocks = Iterator[Block]
Tone = Literal["plain", "good", "caution", "bad"]


@dataclass(frozen=True)
class Finding:
    """One line of the answer, which opens the report and ends the console's output."""

    topic: str
    verdict: str
    reason: str
    tone: Tone = "plain"

    @classmethod
    def tally(cls, topic: str, passed: str, failed: int, reason: str) -> Self:
        return cls(topic, f"{passed}, {failed or 'none'} failed", reason, "bad" if failed else "good")


@dataclass
class Report:
    title: str
    subtitle: str
    answer: Sequence[Finding]
    notices: list[Paragraph]
    sections: Mapping[str, Iterable[Block]]  # by title; one without blocks is left out

    def __post_init__(self) -> None:
        self.sections = {title: found for title, blocks in self.sections.items() if (found := list(blocks))}
