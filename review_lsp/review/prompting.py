"""Rendering the prompts. Only our own files are templates; all else is a value."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from review_lsp.core.text import digest
from review_lsp.providers.protocol import Persona
from review_lsp.review.answers import STREAMED, schema
from review_lsp.review.diff import named
from review_lsp.review.tools import tool_specs

if TYPE_CHECKING:
    from jinja2 import Environment

_FOLDER = Path(__file__).with_name("prompts")


def material(text: str, label: str) -> str:
    """Fence untrusted text. It cannot hold its own closing tag, which is made from its hash."""
    suffix = digest(text)[:8]
    while suffix in text:
        suffix = digest(text, suffix)[:8]
    return f"<{label}-{suffix}>\n{text.rstrip()}\n</{label}-{suffix}>"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_FOLDER), undefined=StrictUndefined, trim_blocks=True, auto_reload=False
    )
    environment.filters.update(material=material, named=named)
    return environment


def render(prompt: str, **values: object) -> str:
    return _environment().get_template(f"{prompt}.md").render(values).strip()


@cache
def prompts_digest(*prompts: str) -> str:
    """Of these prompts, or of all of them."""
    files = [_FOLDER / f"{prompt}.md" for prompt in prompts] or sorted(_FOLDER.glob("*.md"))
    return digest(*(file.read_bytes() for file in files))


@cache
def persona() -> Persona:
    return Persona(render("system"), tool_specs(), schema(), STREAMED)
