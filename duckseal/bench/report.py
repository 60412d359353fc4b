"""A run as tables: for the terminal, Markdown and CSV. page.py adds the HTML page."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from duckseal.base.sizes import format_size
from duckseal.base.text_tables import counted, format_table
from duckseal.bench.analysis import Analysis, Summary


@dataclass(frozen=True)
class Section:
    title: str
    # The first row is the heading.
    rows: list[list[str]]
    note: str = ""


def _shown(value: float | None, form: Callable[[float], str] | str) -> str:
    return "-" if value is None else format(value, form) if isinstance(form, str) else form(value)


def score_name(analysis: Analysis) -> str:
    return "queries/hour" if analysis.is_throughput else "power score"


def facts(analysis: Analysis) -> list[str]:
    """The limits come before the results."""
    run, machine = analysis.run, analysis.run["machine"]
    ran = {summary.setup["runtime"] for summary in analysis.summaries if not summary.setup["skipped"]}
    cores = sum(len(node["cores"]) for node in machine["nodes"])
    memory = format_size(sum(node["memory"] for node in machine["nodes"]))
    guest = f", an {machine['confidential_vm']} guest" if machine["confidential_vm"] else ""
    versions = ", ".join(
        f"{name} {version}" for name, version in run["versions"].items() if version and not name.endswith("extension")
    )
    lines = [] if "sgx" in ran else ["Measured without SGX hardware: no figure here is an SGX figure."]
    if "direct" in ran:
        lines.append(
            "The runtime direct is Gramine without an enclave: no memory encryption, enclave exits or EPC paging."
        )
    if not run["finished"]:
        lines.append("This run was interrupted. The same command resumes it.")
    coverage = "Intervals cover the noise within one process only."
    if (processes := run.get("processes", 1)) > 1:
        coverage = f"All that ran in {processes} sets of processes, and intervals cover the differences between them."
    return [
        *lines,
        f"Machine: {machine['cpu']}, {cores} cores, {memory}{guest}. {versions}. Run on {run['date']}.",
        f"Each query ran once to warm up, then {counted(run['phases'].count('hot'), 'time')}, "
        f"taking turns with the other configurations. {coverage}",
        f"Repeat it with: {run['command']}",
    ]


def _overview(analysis: Analysis) -> Section:
    has_score = any(summary.score for summary in analysis.summaries)
    several_bases = len({summary.setup["versus"] for summary in analysis.summaries}) > 1
    heading = [
        "configuration",
        "runtime",
        "allocator",
        "total s",
        "geomean ms",
        score_name(analysis),
        "ratio",
        "95% interval",
        "against",
        "answers",
    ]
    rows = [heading]
    for s in analysis.summaries:
        is_base = s.setup["versus"] == s.name and s.status == "ok"
        rows.append(
            [
                *(s.name, s.setup["runtime"], s.setup["allocator"]),
                *(_shown(s.total, ".2f"), _shown(s.geomean and s.geomean * 1000, ".1f"), _shown(s.score, ",.0f")),
                *(
                    (f"{s.ratio.value:.3f}x", s.ratio.interval, s.setup["versus"])
                    if s.ratio
                    else ("1.000x" if is_base else "-", "", "")
                ),
                "right" if s.status == "ok" else s.status.partition(": ")[0] if s.setup["skipped"] else s.status,
            ]
        )
    kept = [c for c, name in enumerate(heading) if (has_score or c != 5) and (several_bases or name != "against")]
    notes = [] if several_bases else [f'Ratios are geometric means against "{analysis.summaries[0].setup["versus"]}".']
    if has_score and not analysis.is_throughput:
        notes.append("The power score is TPC-H-derived: 3600 x SF / geometric mean seconds, without refresh functions.")
    return Section("Results", [[row[column] for column in kept] for row in rows], " ".join(notes))


_RESOURCES: dict[str, tuple[str, Callable[[float], str] | str]] = {
    "start_seconds": ("start-up s", ".2f"),
    "cpu_seconds": ("CPU s", ".2f"),
    "cold_seconds": ("cold total s", ".2f"),
    "peak_memory": ("peak memory", format_size),
    "peak_address_space": ("address space", format_size),
    "bytes_decrypted": ("decrypted", format_size),
    "resident_bytes_read": ("read from stores", format_size),
    "bytes_spilled": ("spilled", format_size),
    "most_system_calls": ("most system calls in a query", ",.0f"),
    "bytes_mapped": ("newly mapped", format_size),
    "sgx_eexit": ("enclave exits", ",.0f"),
    "sgx_aex": ("asynchronous exits", ",.0f"),
}


def _resources(measured: list[Summary]) -> Section:
    present = [field for field in _RESOURCES if any(summary.resources[field] is not None for summary in measured)]
    rows = [[s.name, *(_shown(s.resources[field], _RESOURCES[field][1]) for field in present)] for s in measured]
    heading = ["configuration", *(_RESOURCES[field][0] for field in present)]
    return Section(
        "Resources", [heading, *rows], "For one hot pass. System calls and mappings come from an untimed pass."
    )


def _loading(summaries: list[Summary]) -> Section:
    note = "Not part of the times above."
    rows = [["configuration", "start s"], *([s.name, _shown(s.resources["start_seconds"], ".1f")] for s in summaries)]
    if any(summary.reopening_share is not None for summary in summaries):
        note += " A server's load runs from the unlock until all its tables are resident, and is part of its start."
        rows[0] += ["first load s", "after a restart s", "ratio", "files read again"]
        for row, s in zip(rows[1:], summaries, strict=True):
            row += [_shown(s.resources[field], ".2f") for field in ("load_seconds", "reopen_seconds")]
            row += [_shown(s.reopening_share, "{:.3f}x".format), _shown(s.resources["files_read_again"], ",.0f")]
    return Section("Loading", rows, note)


def _queries(analysis: Analysis, measured: list[Summary]) -> Section:
    operations = analysis.run["operations"]

    def cell(summary: Summary, query: str) -> str:
        if query not in summary.seconds:
            return "-"
        time = summary.seconds[query] * (1e9 / operations[query] if operations else 1e3)
        return f"{time:,.{2 if time < 10 else 1}f}" + (
            f" = {summary.by_query[query]}" if query in summary.by_query else ""
        )

    queries = list(dict.fromkeys(query for summary in measured for query in summary.seconds))
    unit = "nanoseconds an operation" if operations else "milliseconds"
    rows = [[query, s.name, cell(s, query)] for query in queries for s in measured]
    return Section("Each query", [["query", "configuration", f"{unit} = ratio (95% interval)"], *rows])


def sections(analysis: Analysis, *, brief: bool = False) -> list[Section]:
    found = [_overview(analysis)]
    if skipped := [[s.name, s.setup["skipped"]] for s in analysis.summaries if s.setup["skipped"]]:
        found.append(Section("Left out", [["configuration", "reason"], *skipped]))
    further = [
        [s.name, base, f"{ratio.value:.3f}x", ratio.interval]
        for s in analysis.summaries
        for base in s.setup.get("also_versus", ())
        if s.status == "ok" and (ratio := analysis.ratio(s.name, base, len(s.seconds)))
    ]
    if further:
        found.append(Section("Further ratios", [["configuration", "against", "ratio", "95% interval"], *further]))
    if loading := [summary for summary in analysis.summaries if summary.loads_a_store]:
        found.append(_loading(loading))
    if len(steps := analysis.breakdown()) > 1:
        rows = [[cause, f"{ratio.value:.3f}x", ratio.interval, f"{old} -> {new}"] for cause, old, new, ratio in steps]
        found.append(Section("Where the time goes", [["cause", "ratio", "95% interval", "step"], *rows]))
    measured = [summary for summary in analysis.summaries if summary.seconds]
    if measured and not brief:
        found += [_resources(measured), _queries(analysis, measured)]
    return found


def as_text(analysis: Analysis) -> str:
    blocks = [f"{s.title}\n{format_table(s.rows)}\n{s.note}".rstrip() for s in sections(analysis, brief=True)]
    return "\n\n".join([analysis.run["title"], "\n".join(facts(analysis)), *blocks])


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#])", r"\\\1", text).replace("\n", " ")


def as_markdown(analysis: Analysis, charts: dict[str, str]) -> str:
    """`charts` maps file names to captions."""
    blocks = [f"# {_markdown(analysis.run['title'])}", "\n".join(f"- {_markdown(line)}" for line in facts(analysis))]
    blocks += [f"![{caption}]({name})" for name, caption in charts.items()]
    for section in sections(analysis):
        heading, *rows = [[_markdown(cell) for cell in row] for row in section.rows]
        table = "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])
        blocks += [f"## {section.title}", table, _markdown(section.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_csv(analysis: Analysis) -> str:
    """A row for each configuration and query, and one for the geometric mean."""

    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        ["configuration", "runtime", "sf", "query", "seconds", "against", "ratio", "ratio_low", "ratio_high", "status"]
    )
    for s in analysis.summaries:
        for query, seconds, ratio in [
            ("geomean", s.geomean, s.ratio),
            *((q, t, s.by_query.get(q)) for q, t in s.seconds.items()),
        ]:
            figures = [
                None if n is None else round(n, 6)
                for n in (seconds, *((ratio.value, ratio.low, ratio.high) if ratio else [None] * 3))
            ]
            row = [
                s.name,
                s.setup["runtime"],
                s.setup["sf"],
                query,
                figures[0],
                s.setup["versus"],
                *figures[1:],
                s.status,
            ]
            writer.writerow(map(inert, row))
    return out.getvalue()
