"""The papers' two pictures and the breakdown, as SVG."""

import math
from collections.abc import Iterable
from html import escape

from duckseal.bench.analysis import Analysis
from duckseal.bench.report import score_name

WIDTH = 960
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
RUNTIME_COLOURS = {"native": COLOURS[0], "direct": COLOURS[1], "sgx": COLOURS[2]}
INK, FAINT = "#1f2328", "#d0d7de"


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"/>'


def _arrow(x: float, y: float, direction: int, colour: str) -> str:
    return (
        f'<polygon points="{x - 3:.1f},{y:.1f} {x + 3:.1f},{y:.1f} {x:.1f},{y + 5 * direction:.1f}" fill="{colour}"/>'
    )


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{max(width, 1):.1f}" height="18" fill="{colour}"/>'


def _svg(analysis: Analysis, title: str, height: float, parts: Iterable[str]) -> str:
    has_sgx = any(s.setup["runtime"] == "sgx" and s.seconds for s in analysis.summaries)
    subtitle = analysis.run["title"] + ("" if has_sgx else ". Measured without SGX hardware.")
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height:.0f}" role="img" '
            f'font-family="system-ui, sans-serif" font-size="13" fill="{INK}"><title>{escape(title)}</title>',
            '<rect width="100%" height="100%" fill="#fff"/>',
            _text(12, 24, title, style='font-size="16" font-weight="600"'),
            _text(12, 44, subtitle),
            *parts,
            "</svg>\n",
        ]
    )


def score_chart(analysis: Analysis) -> str | None:
    scored = [summary for summary in analysis.summaries if summary.score]
    if not scored:
        return None
    labels = [f"{s.name} ({s.setup['runtime']})" for s in scored]
    left = min(24 + 7 * max(map(len, labels)), 520)
    scale = (WIDTH - left - 290) / max(summary.score or 0 for summary in scored)
    parts = []
    for row, (summary, label) in enumerate(zip(scored, labels, strict=True)):
        y, width, ratio = 64 + 26 * row, (summary.score or 0) * scale, summary.ratio
        margin = f" \u00b1{(ratio.high - ratio.low) / 2:.2f}" if ratio and ratio.low and ratio.high else ""
        load = f", after a load of {summary.resources['start_seconds']:.0f} s" if summary.loads_a_store else ""
        parts += [
            _text(left - 8, y + 14, label, "end"),
            _bar(left, y, width, RUNTIME_COLOURS[summary.setup["runtime"]]),
            _text(
                left + width + 6,
                y + 14,
                f"{summary.score:,.0f}" + (f", {ratio.value:.2f}x{margin} time" if ratio else "") + load,
            ),
        ]
    kind = "" if analysis.is_throughput else "TPC-H-derived "
    title = f"{kind}{score_name(analysis)} of each configuration (higher is better)"
    return _svg(analysis, title[0].upper() + title[1:], 76 + 26 * len(scored), parts)


def slowdown_chart(analysis: Analysis) -> str | None:
    """One small panel for each configuration, so that none hides another."""
    compared = [summary for summary in analysis.summaries if len(summary.by_query) > 1]
    if not compared:
        return None
    queries = list(dict.fromkeys(query for summary in compared for query in summary.by_query))
    long_labels = max(map(len, queries)) > 5
    panel, step = 130 + 55 * long_labels, (WIDTH - 80) / len(queries)
    parts = []
    for number, summary in enumerate(compared):
        top, colour = 84 + panel * number, RUNTIME_COLOURS[summary.setup["runtime"]]
        values = [ratio.value for ratio in summary.by_query.values()]
        lowest, highest = min(0.8, min(values) / 1.05), max(1.25, max(values) * 1.05)

        def y_of(value: float, top: float = top, lowest: float = lowest, highest: float = highest) -> float:
            return top + 80 * math.log(highest / min(max(value, lowest), highest)) / math.log(highest / lowest)

        parts.append(
            _text(60, top - 10, f"{summary.name} against {summary.setup['versus']}", style='font-weight="600"')
        )
        for tick in (lowest, 1, highest):
            if tick == 1 or abs(y_of(tick) - y_of(1)) > 11:
                parts.append(_text(54, y_of(tick) + 4, f"{tick:.2f}x", "end", 'font-size="11"'))
            parts.append(_line(60, y_of(tick), WIDTH - 20, y_of(tick), INK if tick == 1 else FAINT))
        for column, query in enumerate(queries):
            x = 60 + step * (column + 0.5)
            turned = f'transform="rotate(-30 {x:.1f} {top + 94})"' if long_labels else ""
            parts.append(_text(x, top + 94, query, "end" if long_labels else "middle", f'font-size="11" {turned}'))
            if ratio := summary.by_query.get(query):
                parts.append(_line(x, y_of(ratio.low or ratio.value), x, y_of(ratio.high or ratio.value), colour))
                if (ratio.high or 0) > highest:
                    parts.append(_arrow(x, y_of(highest), -1, colour))
                if ratio.low is not None and ratio.low < lowest:
                    parts.append(_arrow(x, y_of(lowest), 1, colour))
                fill = colour if ratio.differs_from_one else "#fff"
                parts.append(
                    f'<circle cx="{x:.1f}" cy="{y_of(ratio.value):.1f}" r="4" fill="{fill}" stroke="{colour}">'
                    f"<title>{escape(f'{query}: {ratio}')}</title></circle>"
                )
    title = "Slowdown of each query, with its 95% interval (log scale; hollow: cannot be told from 1; arrow: cut off)"
    return _svg(analysis, title, 64 + panel * len(compared), parts)


def breakdown_chart(analysis: Analysis) -> str | None:
    steps = analysis.breakdown()
    if len(steps) < 2:
        return None
    totals = [math.prod(ratio.value for *_, ratio in steps[:count]) for count in range(len(steps) + 1)]
    scale = 310 / max(totals)
    parts = [_text(262, 78, "plaintext", "end"), _bar(270, 64, scale, FAINT)]
    for row, (cause, _, _, ratio) in enumerate(steps, 1):
        y, (low, high) = 64 + 26 * row, sorted(totals[row - 1 : row + 1])
        parts += [_text(262, y + 14, f"+ {cause}", "end"), _bar(270, y, low * scale, FAINT)]
        parts += [
            _bar(270 + low * scale, y, (high - low) * scale, COLOURS[4 if ratio.value > 1 else 2]),
            _text(600, y + 14, str(ratio)),
        ]
    y = 64 + 26 * (len(steps) + 1)
    parts += [
        _text(262, y + 14, "total", "end"),
        _bar(270, y, totals[-1] * scale, COLOURS[0]),
        _text(600, y + 14, f"{totals[-1]:.3f}x, their product"),
    ]
    return _svg(analysis, "Where the time goes (geometric mean)", y + 36, parts)


def all_charts(analysis: Analysis) -> dict[str, tuple[str, str]]:
    """File name to caption and SVG."""
    charts = {
        "score.svg": ("Score of each configuration", score_chart(analysis)),
        "breakdown.svg": ("Where the time goes", breakdown_chart(analysis)),
        "slowdown.svg": ("Slowdown of each query", slowdown_chart(analysis)),
    }
    return {name: (caption, svg) for name, (caption, svg) in charts.items() if svg}
