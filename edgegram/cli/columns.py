"""Short reports as aligned plain text, which reads the same on a terminal and in `awk`."""

from collections.abc import Sequence

from edgegram.cli.terminal import printable


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(" ".join(cell.splitlines())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
