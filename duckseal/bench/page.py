"""Writes every form of a run's report, among them one HTML page that needs no other file."""

from html import escape
from pathlib import Path

from duckseal.base import durable
from duckseal.bench import charts, report
from duckseal.bench.analysis import Analysis

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; max-width: 1000px; margin: 2rem auto; padding: 0 1rem; }
svg { width: 100%; margin: 1rem 0; border: 1px solid #d0d7de; }
.table { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 3px 10px; border-bottom: 1px solid #d0d7de; }
summary { font-size: 1.5em; font-weight: bold; margin: 0.8em 0; cursor: pointer; }
"""

PUBLISHED = report.Section(
    "Published SGX figures, for reference",
    [
        ["configuration", "ratio to compressed plaintext"],
        ["DuckDB's encryption with mbedTLS", "1.94x"],
        ["DuckDB's encryption with OpenSSL", "1.06x"],
        ["SGX, jemalloc", "3.19x"],
        ["SGX, glibc malloc, one NUMA node", "1.66x"],
        ["SGX, glibc malloc, unpinned", "2.15x"],
    ],
    "Not measured here. Geometric means from the published timings of DuckDB-SGX2 (Battiston et al., DaMoN 2024): "
    "TPC-H SF30 on 56 threads.",
)


def _section(section: report.Section) -> str:
    heading, *rows = section.rows
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in heading)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    table = "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"
    return (
        f"<details{' open' if len(rows) < 50 else ''}><summary>{escape(section.title)}</summary>\n"
        f'<div class="table">{table}</div><p>{escape(section.note)}</p></details>'
    )


def as_html(analysis: Analysis) -> str:
    title = escape(analysis.run["title"])
    overview, *others = report.sections(analysis) + ([PUBLISHED] if analysis.run["workload"] == "tpch" else [])
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta name="viewport" content="width=device-width"><title>{title}</title><style>{STYLE}</style></head>',
            f"<body><h1>{title}</h1><ul>",
            *(f"<li>{escape(line)}</li>" for line in report.facts(analysis)),
            "</ul>",
            _section(overview),
            *(svg for _, svg in charts.all_charts(analysis).values()),
            *map(_section, others),
            "</body></html>\n",
        ]
    )


def write_all(analysis: Analysis, folder: Path) -> None:
    pictures = charts.all_charts(analysis)
    files = {name: svg for name, (_, svg) in pictures.items()} | {
        "report.md": report.as_markdown(analysis, {name: caption for name, (caption, _) in pictures.items()}),
        "report.csv": report.as_csv(analysis),
        "report.html": as_html(analysis),
    }
    for name, text in files.items():
        durable.write_file(folder / name, text)
