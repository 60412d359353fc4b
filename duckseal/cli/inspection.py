"""What `duckseal inspect` prints."""

import dataclasses

from duckseal.base.text_tables import counted, format_table
from duckseal.cli import json_output
from duckseal.dataset.inspection import ENCRYPTIONS, InspectedFile, InspectedTable, Inspection


def _file_lines(file: InspectedFile) -> str:
    rows = [("encryption", ", ".join(filter(None, [ENCRYPTIONS[file.encryption], file.algorithm])))]
    if file.footer_key is not None:
        how = "used directly" if file.wrapping == "none" else f"{file.wrapping} wrapping"
        how += ", external key material" * bool(file.external_key_material)
        rows.append(("footer key", f"{file.footer_key or '(not named)'}, {how}"))
    if file.aad_prefix or file.needs_aad_prefix:
        rows.append(("AAD prefix", file.aad_prefix or "not stored; supply it with --aad-prefix or --aad-prefix-hex"))
    by_key: dict[str, list[str]] = {}
    for column in file.columns or []:
        if column.key is not None:
            by_key.setdefault(f"key {column.key or '(not named)'}{' (locked)' * column.locked}", []).append(column.name)
    rows += [(key, ", ".join(names)) for key, names in by_key.items()]
    is_hidden = file.encryption == "encrypted_footer" and file.columns is None
    if is_hidden:
        rows.append(("columns", "they and their keys are hidden until the footer key is given"))
    rows += [("unprotected", part) for part in file.unprotected]
    if file.columns is not None and not file.unprotected:
        rows.append(("unprotected", "nothing but its size"))
    rows += [("verified", "every tag is right")] * file.verified
    return format_table(rows, indent="  ")


def _table_line(table: InspectedTable) -> str:
    order = f"; its declared order is {', '.join(table.order)}" if table.order else ""
    return f"{counted(table.rows, 'row')} in {counted(table.files, 'file')}{order}"


def as_text(report: Inspection, *, show_problems: bool) -> str:
    blocks = []
    if about := report.dataset:
        rows: list[tuple[str, object]] = [("catalog key", about.catalog_key), ("digest", about.digest)]
        rows += [("revision", about.revision)] if about.revision is not None else []
        rows += [(f"table {name}", _table_line(table)) for name, table in (about.tables or {}).items()]
        rows += [("not in the catalog", f"{path} (never read)") for path in about.stray_files or []]
        blocks.append(f"Dataset {about.path}\n{format_table(rows, indent='  ')}")
    alike: dict[str, list[str]] = {}
    for file in report.files:
        has_problem = file.problem and (show_problems or file.encryption == "unreadable")
        alike.setdefault(_file_lines(file) + (f"\n  PROBLEM: {file.problem}." if has_problem else ""), []).append(
            file.path
        )
    for lines, paths in alike.items():
        shown = paths if len(paths) <= 3 or "PROBLEM" in lines else [f"{paths[0]} and {len(paths) - 1} more files"]
        blocks.append("\n".join([*shown, lines]))
    return "\n\n".join(blocks)


def as_json(report: Inspection) -> str:
    """What only the catalog's key would tell is left out."""
    fields = dataclasses.asdict(report)
    if report.dataset is not None:
        fields["dataset"] = {name: value for name, value in fields["dataset"].items() if value is not None}
    return json_output.document(fields)
