"""Untrusted text in Markdown and in CI logs."""

import re
from collections.abc import Iterable

from review_lsp.core.text import one_line, printable

_FENCED = re.compile(r"^ {0,3}(`{3,})[^`\n]*\n(.*?)\n? *\1`*[ \t]*$", re.DOTALL | re.MULTILINE)
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
# What could start HTML, a link, emphasis, an entity, a mention, an emoji or an icon.
_ACTIVE = re.compile(r"<.|[\[\]`\\@]|&#?\w+;|://|www\.|mailto:|\*.|.\*|~.|(?<![^\W_])_|_(?![^\W_])|\$.|#\d|:\w+:", re.I)
_BLOCK_START = re.compile(r"[#>|+*=~:<-]|\d+[.)]$")
_CI_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\w*\[)", re.MULTILINE)


def code(text: str) -> str:
    text = one_line(text) or " "
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def block(lines: Iterable[str], language: str = "") -> str:
    text = printable("\n".join(lines))
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language if language.isalnum() else ''}\n{text}\n{fence}"


def inline(text: str) -> str:
    """Code spans stay. Any word that Markdown would act on becomes one, which reads better than backslashes."""
    parts: list[tuple[bool, str]] = []

    def add(is_code: bool, piece: str) -> None:
        if is_code and parts and parts[-1][0]:
            parts[-1] = (True, parts[-1][1] + piece)  # two spans that touch would run together
        elif piece:
            parts.append((is_code, piece))

    pieces = _CODE_SPAN.split(one_line(text))
    for index in range(0, len(pieces), 3):
        for word in re.split("( )", pieces[index]):
            if _ACTIVE.search(word) or (not parts and _BLOCK_START.match(word)):
                core = word.rstrip(".,;:!?" + ")" * ("(" not in word)) or word
                add(True, core)
                add(False, word[len(core) :])
            else:
                add(False, word)
        if index + 2 < len(pieces):
            add(True, pieces[index + 2])
    return "".join(code(piece) if is_code else piece for is_code, piece in parts)


def prose(text: str) -> str:
    """Paragraphs and fenced code, and nothing else of Markdown."""
    pieces = _FENCED.split(text.replace("\r\n", "\n"))
    blocks = []
    for index in range(0, len(pieces), 3):
        blocks += [inline(paragraph) for paragraph in re.split(r"\n\s*\n", pieces[index]) if paragraph.strip()]
        if index + 2 < len(pieces):
            blocks.append(block([pieces[index + 2]]))
    return "\n\n".join(blocks)


def notification(text: str) -> str:
    """VS Code follows `[label](command:…)` in messages and progress, and draws `$(icon)`."""
    return one_line(text).replace("](", "] (").replace("$(", "$ (")


def for_ci_logs(text: str) -> str:
    """CI runners obey `::name` at the start of a line, and `##[name]` anywhere."""
    return _CI_COMMAND.sub(lambda found: f"{found[0]} ", text)
