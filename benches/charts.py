"""Draws the docs' tables as bar charts in SVG: one panel per column, one bar per row."""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

LABEL_WIDTH, PANEL_WIDTH, ROW_HEIGHT, TOP = 240, 190, 22, 62
OURS, OTHERS = "#2563eb", "#9ca3af"


@dataclass(frozen=True)
class Chart:
    figure: str
    title: str
    highlighted_rows: str
    most_columns: int | None = None
    rows: str = ""


CHARTS = (
    Chart("checksum", "Page checksums on one core, GB/s", "pagesum", rows="^(?!pagesum rust)"),
    Chart("stream-cached", "Verified scans of cached files, GB/s", "^auto"),
    Chart("stream-cold", "Sparse reads from the device, thousand pages/s", "^auto", most_columns=4),
)


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content.replace("`", ""))}</text>'


def cells(table: str) -> list[list[str]]:
    """The header and the rows of a table in Markdown."""
    header, _, *body = table.splitlines()
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in (header, *body)]


def draw(chart: Chart, table: str) -> str:
    header, *body = cells(table)
    body = [row for row in body if re.search(chart.rows, row[0])]
    columns = list(range(1, len(header)))[: chart.most_columns]
    width, height = LABEL_WIDTH + PANEL_WIDTH * len(columns), TOP + ROW_HEIGHT * len(body) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="sans-serif" font-size="12" fill="#111827" role="img">',
        f"<title>{escape(chart.title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 22, chart.title, 'font-size="15" font-weight="bold"'),
    ]
    for line, row in enumerate(body):
        parts.append(
            text(LABEL_WIDTH - 10, TOP + line * ROW_HEIGHT + 12, row[0], 'text-anchor="end"')
        )
    for panel, column in enumerate(columns):
        left = LABEL_WIDTH + panel * PANEL_WIDTH
        values = [
            float(found[0]) if (found := re.match(r"[\d.]+", row[column])) else 0 for row in body
        ]
        parts.append(text(left, TOP - 12, header[column], 'font-weight="bold" font-size="11"'))
        for line, (row, value) in enumerate(zip(body, values, strict=True)):
            top, length = TOP + line * ROW_HEIGHT, (PANEL_WIDTH - 52) * value / max(values)
            colour = OURS if re.search(chart.highlighted_rows, row[0]) else OTHERS
            parts.append(
                f'<rect x="{left}" y="{top}" width="{length:.1f}" height="16" fill="{colour}"/>'
            )
            parts.append(text(left + length + 4, top + 12, row[column]))
    return "\n".join([*parts, "</svg>\n"])


def draw_all(figures: dict[str, str], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for chart in CHARTS:
        if table := figures[chart.figure]:
            (folder / f"{chart.figure}.svg").write_text(draw(chart, table))
