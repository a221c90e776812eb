"""Rows of figures as an SVG bar chart. Each row has its own scale."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

from benchmarks.table import Row

WIDTH, LEFT, LONGEST_BAR, LINE = 760, 86, 560, 19
_STYLE = """text{font:13px system-ui,sans-serif;fill:#1f2933}.title{font-weight:600}
rect{fill:#9aa5b1}.ours{fill:#0f766e}.paper{fill:#fff}
@media(prefers-color-scheme:dark){text{fill:#e4e7eb}rect{fill:#616e7c}.ours{fill:#2dd4bf}.paper{fill:#0d1117}}"""


def svg(columns: Sequence[str], rows: Sequence[Row]) -> str:
    shapes, y = [], 6
    for row in rows:
        shapes.append(f'<text class="title" x="12" y="{(y := y + LINE + 8)}">{escape(row.title)}</text>')
        for name in filter(row.values.__contains__, columns):
            y += LINE
            length = max(LONGEST_BAR * row.values[name] / max(row.values.values()), 2)
            kind = "ours" if name == columns[0] else "peer"
            shapes.append(f'<text x="12" y="{y}">{escape(name)}</text>')
            shapes.append(f'<rect class="{kind}" x="{LEFT}" y="{y - 12}" width="{length:.0f}" height="14" rx="2"/>')
            shapes.append(f'<text x="{LEFT + length + 6:.0f}" y="{y}">{row.unit.format(row.values[name])}</text>')
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + LINE}" role="img"><style>{_STYLE}</style>'
    )
    return "\n".join([head, '<rect class="paper" width="100%" height="100%"/>', *shapes, "</svg>\n"])
