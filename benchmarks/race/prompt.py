"""Which lines of a file a prompt shows, judged by their text, whatever margin stands before it."""

import json
import re
from collections import Counter

_ENOUGH = 0.8
_DISTINCTIVE_CHARS = 20
_COMPARED_CHARS = 200  # a longer line may be cut short


class Prompt:
    def __init__(self, text: str) -> None:
        self._text = text
        self._rows = [row.rstrip() for row in text.split("\n")]
        self._shown: dict[str, set[int]] = {}

    def mentions(self, words: str) -> bool:
        return words in self._text or json.dumps(words)[1:-1] in self._text

    def shows(self, path: str, lines: list[str], first: int, last: int) -> bool:
        if path not in self._shown:
            self._shown[path] = self._find([line.strip() for line in lines]) if self.mentions(path) else set()
        wanted = [index for index in range(first - 1, min(last, len(lines))) if lines[index].strip()]
        return sum(index in self._shown[path] for index in wanted) >= _ENOUGH * len(wanted)

    def _find(self, lines: list[str]) -> set[int]:
        """`}` stands in any prompt. So a line counts if it has its number, is distinctive, or adjoins one that is."""
        repeats = Counter(lines)
        pairs = [
            (index, at)
            for at, row in enumerate(self._rows)
            for index in (int(number) - 1 for number in re.findall(r"\b\d{1,7}\b", row))
            if 0 <= index < len(lines) and lines[index] and str(index + 1) in (self._margin(at, lines[index]) or "")
        ]
        for index, line in enumerate(lines):
            if repeats[line] == 1 and len(line) >= _DISTINCTIVE_CHARS and line[:_COMPARED_CHARS] in self._text:
                pairs += [(index, at) for at in range(len(self._rows)) if self._margin(at, line) is not None]
        found = set(pairs)
        for index, at in pairs:  # the list grows as it is walked
            for near in ((index - 1, at - 1), (index + 1, at + 1)):
                inside = 0 <= near[0] < len(lines) and 0 <= near[1] < len(self._rows)
                if inside and near not in found and self._margin(near[1], lines[near[0]]) is not None:
                    found.add(near)
                    pairs.append(near)
        return {index for index, _ in found}

    def _margin(self, at: int, line: str) -> str | None:
        """What stands before the line in this row. None if the row is not that line."""
        row = self._rows[at]
        if not line:
            return None if re.search(r"[^\W\d]", row) else row
        if len(line) > _COMPARED_CHARS:
            margin, found, _ = row.partition(line[:_COMPARED_CHARS])
            return margin if found else None
        return row.removesuffix(line) if row.endswith(line) else None
