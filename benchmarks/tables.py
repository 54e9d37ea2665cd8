"""Plain tables that keep their shape in a terminal, a pipe and a Markdown file."""


def table(rows: list[list[str]], labels: int = 1) -> str:
    """The first row is the heading. The first `labels` columns are set to the left, and the figures to the right."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]

    def line(row: list[str]) -> str:
        cells = enumerate(zip(row, widths, strict=True))
        return "  ".join(cell.ljust(width) if at < labels else cell.rjust(width) for at, (cell, width) in cells)

    return "\n".join(line(row).rstrip() for row in rows)
