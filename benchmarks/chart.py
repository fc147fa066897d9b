"""Draws small bar charts, side by side, as one SVG."""

from collections.abc import Mapping, Sequence
from html import escape

COLUMNS, WIDTH, HEIGHT, LABELS, LONGEST = 3, 340, 135, 125, 130

Bar = tuple[str, float, str]
"""A name, its value, and the value in words."""


def bar_chart(panels: Mapping[str, Sequence[Bar]], highlighted: str) -> str:
    shapes = []
    for index, (title, bars) in enumerate(panels.items()):
        left, top = index % COLUMNS * WIDTH + 12, index // COLUMNS * HEIGHT + 24
        shapes.append(f'<text x="{left}" y="{top}" font-weight="bold">{escape(title)}</text>')
        largest = max(value for _, value, _ in bars)
        for row, (name, value, words) in enumerate(bars):
            x, y = left + LABELS, top + 24 + row * 22
            length = max(value / largest * LONGEST, 1)
            colour = "#17753a" if name == highlighted else "#aab2bd"
            shapes += [
                f'<text x="{x - 6}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{x}" y="{y - 12}" width="{length:.1f}" height="15" fill="{colour}"/>',
                f'<text x="{x + length + 5:.1f}" y="{y}">{escape(words)}</text>',
            ]
    width, height = COLUMNS * WIDTH + 24, -(-len(panels) // COLUMNS) * HEIGHT
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"'
    head += ' font-family="sans-serif" font-size="12" fill="#1c2128">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])
