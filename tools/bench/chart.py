"""Draws the time of a call in each runtime as bars, in SVG."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.sax.saxutils import escape

from harness import duration
from runtimes import LITERT, ONNX_RUNTIME, OPENVINO, TENSORFLOW, TROUPE

COLOURS = {
    TENSORFLOW: "#b8bcc2",
    ONNX_RUNTIME: "#e69f00",
    OPENVINO: "#cc79a7",
    LITERT: "#009e73",
    TROUPE: "#0072b2",
}
LIMIT = "The machine's limit"
WIDTH, LEFT, LONGEST_BAR, LINE, GAP, TOP = 700, 120, 500, 15, 12, 56


@dataclass(frozen=True)
class Group:
    name: str
    times_us: dict[str, float]
    limit_us: float | None


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y + 11:.0f}">{escape(text)}</text>'


def _bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.1f}" height="13" fill="{colour}"/>'


def _legend() -> Iterator[str]:
    yield _text(LEFT, 8, "The time of one call, scaled to each model's slowest. Shorter is better.")
    for i, (label, colour) in enumerate([*COLOURS.items(), (LIMIT, "#000")]):
        yield _bar(10 + 110 * i, 30, 13, colour) + _text(10 + 110 * i + 18, 30, label)


def _bars(group: Group, top: float) -> list[str]:
    bars = [(group.times_us[name], COLOURS[name]) for name in COLOURS if name in group.times_us]
    bars += [(group.limit_us, "#000")] if group.limit_us else []
    scale = LONGEST_BAR / max(time for time, _ in bars)
    return [
        _bar(LEFT, top + LINE * i, scale * time, colour)
        + _text(LEFT + scale * time + 5, top + LINE * i, duration(time))
        for i, (time, colour) in enumerate(bars)
    ]


def draw(groups: list[Group]) -> str:
    shapes, top = list(_legend()), TOP
    for group in groups:
        bars = _bars(group, top)
        shapes += [_text(10, top + LINE * (len(bars) - 1) / 2, group.name), *bars]
        top += LINE * len(bars) + GAP
    size = f'width="{WIDTH}" height="{top}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
