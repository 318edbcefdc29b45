"""What small faults in the changed source have shown about the tests."""

from signoff.core.record import Record
from signoff.core.text import count, escaped

NONE_EXECUTED = "the tests execute none of the changed source"


class Untested(Record):
    """A changed line in which a fault went unnoticed by every test."""

    path: str
    line: int
    mutation: str

    def __str__(self) -> str:
        return f"{escaped(self.path)}:{self.line}: {self.mutation}"


class Mutations(Record):
    lines: int = 0
    """The changed lines in which a fault can be made."""
    lines_tried: int = 0
    untested: tuple[Untested, ...] = ()
    none_executed: bool = False
    """The tests pass even when every changed statement ends the process."""
    caveat: str = ""
    """Why lines were left out."""

    @property
    def summary(self) -> str:
        if self.none_executed:
            return f"{NONE_EXECUTED}: nothing that they run calls it, or they import another copy of the project"
        if not self.lines_tried:
            return f"no fault was tried in {count(self.lines, 'changed line')}: {self.caveat}"
        tried = f"faults were tried in {self.lines_tried:,} of {count(self.lines, 'changed line')}"
        if self.caveat:
            tried += f" ({self.caveat})"
        if self.untested:
            return f"{tried}, and went unnoticed in {len(self.untested):,}"
        return f"{tried}, and the tests noticed each"
