"""Recognising definitions in any language, roughly. A miss costs only a look-up."""

import re

from review_lsp.core.text import Lines, indentation

_MODIFIERS = r"(?:(?:export|default|pub(?:\([\w ]+\))?|public|private|protected|internal|static|abstract|final|async|override|unsafe|inline|virtual)\s+)*"  # noqa: E501
_DEFINITION = re.compile(
    rf"""\s*{_MODIFIERS}(?:
        (?:def|class|function\*?|fn|fun|interface|struct|enum|trait|type|module|sub)\s+(?:self\.)?(\w+)
      | func\s+(?:\([^)]*\)\s*)?(\w+)
      | (?:const|let|var)\s+(\w+)\s*(?::[^=]{{1,80}})?=\s*(?:async\s*)?(?:function\b|\([^)]*(?:\)[^=;]{{0,80}}=>|$))
      | (?:[\w<>\[\],.*&:?]+\s+){{0,3}}[*&]?(?:\w+::)?(\w+)\s*\((?:[^;=]*\)[^;=()]{{0,120}}\{{)\s*$
    )""",
    re.VERBOSE,
)
_STATEMENT = re.compile(r"\s*\}?\s*(?:if|else|for|while|switch|catch|return|go|defer|select|match|await|new|using)\b")
_TEST = re.compile(r"(?:^|[/_.])(?:tests?|spec|mocks?|examples?)[/_.]", re.IGNORECASE)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def defined_on(line: str) -> str | None:
    if len(line) > 300 or _STATEMENT.match(line) or not (found := _DEFINITION.match(line)):
        return None
    name = found[found.lastindex or 0]
    return None if name in ("func", "function") else name


def enclosing_definition(lines: Lines, line: int) -> tuple[str, int] | None:
    """The name and line of the nearest definition that holds this line."""
    depth = None
    for number in range(min(line, len(lines)), max(line - 400, 0), -1):
        text = lines[number - 1]
        if not text.strip() or (depth is not None and len(indentation(text)) >= depth):
            continue
        if name := defined_on(text):
            return name, number
        if not text.lstrip().startswith((")", "{")):  # the end of a signature that began above
            depth = len(indentation(text))
            if not depth:
                break
    return None


def block_end(lines: Lines, line: int, most: int) -> int | None:
    """The last line of what begins on this one, by indentation. None if it is longer than `most` lines."""
    depth, end = len(indentation(lines[line - 1])), line
    for number, text in enumerate(lines[line : line + most], line + 1):
        if not text.strip():
            continue
        if len(indentation(text)) <= depth:
            if not text.lstrip().startswith((")", "{", "}", "]", "end")):
                return end
            if not text.rstrip().endswith(("{", ":", "(")):
                return number
        end = number
    return end if line + most >= len(lines) else None


def function_around(lines: Lines, line: int, most: int) -> range | None:
    """The line numbers of the definition that holds this line, if it has `most` lines at most."""
    holder = enclosing_definition(lines, line)
    end = block_end(lines, holder[1], most) if holder else None
    return range(holder[1], end + 1) if holder and end and end >= line else None
