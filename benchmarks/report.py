"""The results as a Markdown table and as a chart."""

from typing import NamedTuple

_WIDTH, _LABELS, _BAR, _ROW = 720, 190, 440, 26


class Row(NamedTuple):
    measure: str
    value: float
    against: str
    base: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.value / self.base

    @property
    def target(self) -> str:
        if self.at_least:
            return f"at least {self.at_least:g}: {'met' if self.ratio >= self.at_least else 'missed'}"
        return (
            f"at most {self.at_most:g}: {'met' if self.ratio <= self.at_most else 'missed'}" if self.at_most else "none"
        )


def figure(value: float, unit: str) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}".strip()


def table(rows: list[Row]) -> str:
    lines = ["| Measure | raypolicy | Against | Ratio | Target |", "|---|---|---|---|---|"]
    for row in rows:
        cells = (
            row.measure,
            figure(row.value, row.unit),
            f"{row.against}: {figure(row.base, row.unit)}",
            f"{row.ratio:.2f}",
        )
        lines.append(f"| {' | '.join(cells)} | {row.target} |")
    return "\n".join(lines)


def chart(panels: dict[str, dict[str, float]]) -> str:
    """Horizontal bars, one panel below the other."""
    parts, y = [], 0
    for title, bars in panels.items():
        y += _ROW + 4
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{title}</text>')
        for name, value in bars.items():
            y += _ROW
            length = round(_BAR * value / max(bars.values()))
            colour = "#1f6feb" if name.startswith("raypolicy") else "#9aa4af"
            parts.append(f'<text x="{_LABELS - 8}" y="{y}" text-anchor="end">{name}</text>')
            parts.append(f'<rect x="{_LABELS}" y="{y - 14}" width="{length}" height="18" fill="{colour}"/>')
            parts.append(f'<text x="{_LABELS + length + 6}" y="{y}">{figure(value, "")}</text>')
        y += 10
    size = f'width="{_WIDTH}" height="{y + 8}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>", ""])
