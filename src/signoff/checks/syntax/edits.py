"""Edits to a file's text, by position."""

from collections.abc import Iterable
from dataclasses import dataclass

from tree_sitter import Node


@dataclass(frozen=True, order=True)
class TextEdit:
    start: int
    end: int
    new: bytes

    @classmethod
    def replacing(cls, node: Node, new: str) -> "TextEdit":
        return cls(node.start_byte, node.end_byte, new.encode())

    @classmethod
    def inserting(cls, position: int, new: str) -> "TextEdit":
        return cls(position, position, new.encode())

    def overlaps(self, other: "TextEdit") -> bool:
        return self.start < other.end and other.start < self.end


def edited(data: bytes, edits: Iterable[TextEdit]) -> bytes:
    """Of edits that overlap, only the one that starts first is made."""
    pieces = []
    position = 0
    for edit in sorted(set(edits)):
        if edit.start >= position:
            pieces += [data[position : edit.start], edit.new]
            position = edit.end
    return b"".join([*pieces, data[position:]])
