"""The plots of scaling.py, as SVG from the standard library alone: compute nodes have no more."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from html import escape

WIDTH, HEIGHT = 720, 440
LEFT, RIGHT, TOP, BOTTOM = 64, 600, 84, 384

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#56b4e9", "#e69f00", "#0072b2", "#009e73", "#cc79a7", "#d55e00", "#f0e442")
GREY = "#888888"


class Plot:
    """Axes whose vertical scale reaches `largest`, from 0 or in powers of two from `smallest`."""

    def __init__(self, title: str, caption: str, largest: float, smallest: float = 0) -> None:
        self.parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
        self.keys = 0
        self.logarithmic = smallest > 0
        if self.logarithmic:
            powers = range(math.floor(math.log2(smallest)), math.ceil(math.log2(largest)) + 1)
            self.ticks = [2.0**power for power in powers]
        else:
            unit = 10.0 ** math.floor(math.log10(largest / 6))
            step = next(m * unit for m in (1, 2, 5, 10) if 6 * m * unit >= largest * 0.999)
            self.ticks = [i * step for i in range(math.ceil(largest / step) + 1)]
        self.text(LEFT, 26, title, 'font-size="17" font-weight="bold"')
        for number, line in enumerate(textwrap.wrap(caption, 96, max_lines=2)):
            self.text(LEFT, 45 + 15 * number, line, 'fill="#555555"')
        for tick in self.ticks:
            self.line([(LEFT, self.y(tick)), (RIGHT, self.y(tick))], 'stroke="#e2e2e2"')
            self.text(LEFT - 8, self.y(tick) + 4, f"{tick:g}", 'text-anchor="end"')
        self.centred((LEFT + RIGHT) / 2, BOTTOM + 42, "ranks × threads")

    def y(self, value: float) -> float:
        scale = math.log2 if self.logarithmic else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return BOTTOM - (BOTTOM - TOP) * (scale(value) - low) / (high - low)

    def text(self, x: float, y: float, words: str, style: str = "") -> None:
        self.parts.append(f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>')

    def centred(self, x: float, y: float, words: str) -> None:
        self.text(x, y, words, 'text-anchor="middle"')

    def line(self, points: Sequence[tuple[float, float]], style: str) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.parts.append(f'<polyline points="{path}" fill="none" {style}/>')

    def key(self, name: str, style: str) -> None:
        y = TOP + 8 + 20 * self.keys
        self.line([(RIGHT + 14, y), (RIGHT + 34, y)], style)
        self.text(RIGHT + 40, y + 4, name)
        self.keys += 1

    def svg(self) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
            f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12">\n'
            + "\n".join(self.parts)
            + "\n</svg>\n"
        )


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def draw_bars(
    title: str, caption: str, labels: list[str], phases: dict[str, list[float]], totals: list[float]
) -> str:
    """Stacked seconds. Each phase is the slowest rank's, so they may add up to over the total."""
    sums = [sum(values[i] for values in phases.values()) for i in range(len(labels))]
    layers = {**phases, "other": [max(0.0, totals[i] - sums[i]) for i in range(len(labels))]}
    plot = Plot(f"{title}, seconds", caption, max(*sums, *totals))
    pitch = (RIGHT - LEFT) / len(labels)
    centres = [LEFT + pitch * (i + 0.5) for i in range(len(labels))]
    heights = [0.0] * len(labels)
    for number, (name, values) in enumerate(layers.items()):
        colour = GREY if name == "other" else COLOURS[number]
        plot.key(name, f'stroke="{colour}" stroke-width="12"')
        for i, x in enumerate(centres):
            ends = [(x, plot.y(heights[i])), (x, plot.y(heights[i] + values[i]))]
            plot.line(ends, f'stroke="{colour}" stroke-width="{min(0.7 * pitch, 90):.1f}"')
            heights[i] += values[i]
    for i, x in enumerate(centres):
        plot.centred(x, plot.y(heights[i]) - 6, figure(totals[i]))
        plot.centred(x, BOTTOM + 20, labels[i])
    return plot.svg()


def draw_curve(
    title: str,
    caption: str,
    labels: list[str],
    places: Sequence[float],
    values: Sequence[float],
    ideal: Sequence[float],
) -> str:
    """Measured against ideal values. A rising ideal gets a logarithmic scale, to be straight."""
    rises = ideal[-1] > ideal[0]
    plot = Plot(title, caption, max(*values, *ideal), min(*values, *ideal) if rises else 0)
    xs = [LEFT + 30 + (RIGHT - LEFT - 60) * place / (places[-1] or 1) for place in places]
    for name, series, style in (
        ("ideal", ideal, f'stroke="{GREY}" stroke-width="1.5" stroke-dasharray="5 4"'),
        ("measured", values, f'stroke="{COLOURS[2]}" stroke-width="2.5"'),
    ):
        plot.line([(x, plot.y(series[i])) for i, x in enumerate(xs)], style)
        plot.key(name, style)
    for i, x in enumerate(xs):
        y = plot.y(values[i])
        plot.parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{COLOURS[2]}"/>')
        plot.centred(x, y - 10 if y > BOTTOM - 24 else y + 20, figure(values[i]))
        plot.centred(x, BOTTOM + 20, labels[i])
    return plot.svg()
