"""Small charts in SVG and CSS."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from dbmine.outputs.report.markup import Content, Html, shortened, shown, tag

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")
ALERT = "#d55e00"
_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 250, 68, 30, 10, 38

Point = tuple[float, float]


def colour(position: int) -> str:
    return _COLOURS[position] if position < len(_COLOURS) else f"hsl({position * 137 % 360} 45% 55%)"


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    tip: str
    fill: str = ALERT
    opacity: float = 1.0


@dataclass
class Chart:
    x_title: str
    y_title: str
    lines: Mapping[str, Sequence[Point]] = field(default_factory=dict)
    dots: Sequence[Dot] = ()
    marks: Sequence[float] = ()
    """Where to draw upright lines."""
    band: Sequence[tuple[float, float, float]] = ()
    """An area to shade in the last line's colour: each x, with its low and high y."""
    x_ticks: Sequence[float] = ()
    """Where to label the x axis. By default, at round numbers."""
    x_label: Callable[[float], str] = shown
    width: int = 380

    def draw(self) -> Html:
        lines = {name: [p for p in line if _finite(*p)] for name, line in self.lines.items()}
        dots = [dot for dot in self.dots if _finite(dot.x, dot.y)]
        points = [*(point for line in lines.values() for point in line), *((dot.x, dot.y) for dot in dots)]
        outline = [(x, low) for x, low, _ in self.band] + [(x, high) for x, _, high in reversed(self.band)]
        points += (outline := [point for point in outline if _finite(*point)])
        if not points:
            return tag("p", "Nothing to draw.")
        x = _Axis([x for x, _ in points], _LEFT, self.width - _RIGHT)
        y = _Axis([y for _, y in points], _HEIGHT - _BOTTOM, _TOP)
        area, *paths = (
            " ".join(f"{x(a):.1f},{y(b):.1f}" for a, b in line) for line in [outline, *lines.values()]
        )
        drawn = [
            self._frame(x, y),
            tag("polygon", points=area, fill=colour(len(lines) - 1), opacity=0.25) if area else None,
            [
                tag("polyline", points=p, fill="none", stroke=colour(at), stroke_width=1.6)
                for at, p in enumerate(paths)
            ],
            [
                tag("path", d=f"M{x(at):.1f} {_TOP}V{y.start}", stroke=ALERT, stroke_dasharray="4 3")
                for at in self.marks
            ],
            [
                tag(
                    "circle", tag("title", d.tip), cx=x(d.x), cy=y(d.y), r=3.5, fill=d.fill, opacity=d.opacity
                )
                for d in dots
            ],
        ]
        svg = tag("svg", drawn, viewBox=f"0 0 {self.width} {_HEIGHT}", class_="chart", role="img")
        return tag("div", svg, legend(list(lines)) if len(lines) > 1 else None)

    def _frame(self, x: "_Axis", y: "_Axis") -> Content:
        middle = {"text_anchor": "middle"}
        upright = f"translate(10 {(y.start + y.end) / 2}) rotate(-90)"
        return [
            [tag("path", d=f"M{x.start} {y(at):.1f}H{x.end}", stroke="#e8ebef") for at in y.ticks()],
            [tag("text", shown(at), x=_LEFT - 5, y=y(at) + 4, text_anchor="end") for at in y.ticks()],
            [
                tag("text", self.x_label(at), x=x(at), y=y.start + 16, **middle)
                for at in self.x_ticks or x.ticks()
            ],
            tag("text", self.x_title, x=(x.start + x.end) / 2, y=_HEIGHT - 4, **middle),
            tag("text", shortened(self.y_title, 34), transform=upright, **middle),
        ]


class _Axis:
    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self.start, self.end = start, end
        self._whole = all(value == int(value) for value in values) and max(values) - min(values) > 1
        self._low, self._high = float(min(values)), float(max(values))
        if self._high - self._low <= 1e-12 * abs(self._high):
            room = abs(self._low) / 10 or 1
            self._low, self._high = self._low - room, self._high + room

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * (value - self._low) / (self._high - self._low)

    def ticks(self) -> list[float]:
        """About five round numbers."""
        rough = max((self._high - self._low) / 5, self._whole)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
        return [
            at * step for at in range(math.ceil(self._low / step), math.floor(self._high / step + 1e-9) + 1)
        ]


def legend(names: Sequence[str]) -> Html:
    swatches = [
        tag("span", tag("i", style=f"background:{colour(at)}"), shortened(n, 40))
        for at, n in enumerate(names[:30])
    ]
    return tag("p", swatches, f"and {len(names) - 30} more" if names[30:] else None, class_="legend")


def stacked(shares: Iterable[tuple[float, str]]) -> Html:
    """One bar, from shares of its length and their colours."""
    parts = [
        tag("i", style=f"width:{share:.1%};background:{fill}") for share, fill in shares if share > 0.002
    ]
    return tag("span", parts, class_="bar")


def bars(values: Sequence[tuple[str, float]], longest: float | None = None) -> Html:
    """A bar for each label. Negative values have another colour."""
    longest = longest or max((abs(value) for _, value in values), default=0) or 1
    rows = [
        [
            tag("span", shortened(label, 120)),
            stacked([(min(1, abs(value) / longest), colour(value < 0))]),
            tag("span", f"{value:.3g}"),
        ]
        for label, value in values
    ]
    return tag("div", rows, class_="bars")


def _finite(*values: float | None) -> bool:
    return all(value is not None and abs(value) < 1e300 for value in values)
