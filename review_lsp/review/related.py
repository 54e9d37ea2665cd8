"""The definitions and users of changed names, given up front so that an agent need not ask."""

from review_lsp.review.material import Material


def related_code(material: Material, paths: list[str], most_chars: int) -> str:
    return ""
