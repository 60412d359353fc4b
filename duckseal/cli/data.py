"""The data owner's commands: encrypt, decrypt, inspect and adopt."""

import argparse
import csv
import json
from pathlib import Path

from duckseal.cli import arguments as shared
from duckseal.data import inspect
from duckseal.data.csv_layout import TextOptions
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing
from duckseal.tables import counted, format_table


def _names(text: str) -> tuple[str, ...]:
    """A list with commas, in which a name may be quoted as in CSV."""
    return tuple(name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip())


def _column_keys(options: list[str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for option in options:
        key, _, columns = option.partition("=")
        if not key or not _names(columns):
            raise DucksealError("--column-key takes a key id and its columns, as in --column-key pii=email,phone.")
        for column in _names(columns):
            if keys.setdefault(column.lower(), key) != key:
                raise DucksealError(f'Column "{column}" is given two keys. Keep one.')
    return keys


def _separator(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t"}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError("it takes one character, or tab")
    return text


def _encrypt(arguments: argparse.Namespace) -> None:
    from duckseal.data.encrypt import Request, encrypt

    options = ("encoding", "separator", "header", "decimal", "date_format")
    text = TextOptions(**{name: getattr(arguments, name) for name in options}, text_columns=arguments.text)
    same = {
        name: getattr(arguments, name)
        for name in ("table", "partition_by", "overwrite", "append", "aad_prefix", "digest")
    }
    request = Request(arguments.key, _column_keys(arguments.column_key), text=text, **same)
    stored = encrypt(arguments.source, arguments.destination, request, KeyRing(arguments.keys))

    rows = [("column", "type", "key")]
    for name, kind in stored.schema.types.items():
        inner = [f"{key} for {path}" for path, key in stored.column_keys.items() if path.startswith(f"{name}.")]
        key = ", ".join([stored.column_keys.get(name, arguments.key), *inner])
        rows.append((name, kind, "none: its values are in the paths" if name in stored.schema.partitions else key))
    print(format_table(rows))
    for note in stored.notes:
        print(f"Note: {note}")
    place = f'table "{stored.table}" of {arguments.destination}' if stored.table else arguments.destination
    print(
        f"Stored {counted(stored.rows, 'row')} in {place}"
        + (f", as {counted(stored.files, 'file')}." if stored.table else ".")
    )
    if stored.revision and stored.digest:
        print(shared.revision_line(stored.revision, stored.digest))


def _decrypt(arguments: argparse.Namespace) -> None:
    from duckseal.data.decrypt import decrypt

    options = {name: getattr(arguments, name) for name in ("overwrite", "aad_prefix", "digest")}
    files = decrypt(arguments.source, arguments.destination, KeyRing(arguments.keys), **options)
    print(f"Decrypted {counted(files, 'file')} to {arguments.destination}.")


def _inspect(arguments: argparse.Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("verify", "aad_prefix", "digest")}
    report = inspect.inspect(arguments.path, KeyRing(arguments.keys), **options)
    show_problems = arguments.verify or arguments.keys is not None
    print(json.dumps(report, indent=1) if arguments.json else inspect.as_text(report, show_problems=show_problems))
    if faults := inspect.faults(report, verify=arguments.verify):
        raise DucksealError(f"{counted(faults, 'file')} could not be {'verified' if arguments.verify else 'read'}.")


def _adopt(arguments: argparse.Namespace) -> None:
    from duckseal.data.adopt import adopt

    options = {name: getattr(arguments, name) for name in ("key", "table", "overwrite", "aad_prefix", "digest")}
    tables, revision, digest = adopt(arguments.folder, KeyRing(arguments.keys), **options)
    for name, table in tables.items():
        rows = sum(file["rows"] for file in table["files"])
        print(f'Adopted table "{name}": {counted(rows, "row")} in {counted(len(table["files"]), "file")}.')
    print(shared.revision_line(revision, digest))


def add_commands(commands: shared.Commands) -> None:
    def add_common(parser: argparse.ArgumentParser, *, needs_keys: bool = True) -> None:
        shared.add_keys(parser, required=needs_keys)
        shared.add_digest(parser)
        parser.add_argument("--aad-prefix", default="", metavar="TEXT", help="for encrypted files that need one")

    parser = shared.command(commands, "encrypt", _encrypt, "encrypt Parquet, CSV, TSV or JSON Lines")
    parser.add_argument("source", metavar="SRC", help="a file, folder or glob")
    parser.add_argument("destination", type=Path, metavar="DEST", help="a .parquet file, or a dataset folder")
    add_common(parser)
    parser.add_argument("--key", required=True, metavar="ID", help="the key of the footer and all other columns")
    parser.add_argument("--column-key", action="append", default=[], metavar="ID=COL,COL")
    parser.add_argument("--table", metavar="NAME", help="default: the name of SRC")
    parser.add_argument("--partition-by", type=_names, default=(), metavar="COL,COL")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="replace an existing file or table")
    existing.add_argument("--append", action="store_true", help="add to an existing table")
    text = parser.add_argument_group("for text files, where detection cannot tell")
    text.add_argument("--encoding", metavar="NAME")
    text.add_argument("--separator", type=_separator, metavar="CHAR")
    text.add_argument("--header", type=int, metavar="LINE", help="the header's line, or 0 for none")
    text.add_argument("--decimal", choices=("point", "comma"))
    text.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    text.add_argument("--text", type=_names, default=(), metavar="COL,COL", help="store these columns as they are")

    parser = shared.command(commands, "decrypt", _decrypt, "write a plaintext copy of a file, folder or dataset")
    parser.add_argument("source", metavar="SRC")
    parser.add_argument(
        "destination", type=Path, metavar="DEST", help="a .parquet, .csv, .tsv or .jsonl file, or a new folder"
    )
    add_common(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")

    parser = shared.command(commands, "inspect", _inspect, "say how a file, folder or dataset is encrypted")
    parser.add_argument("path", metavar="PATH")
    add_common(parser, needs_keys=False)
    parser.add_argument("--verify", action="store_true", help="check every tag, and exit with 1 on any fault")
    parser.add_argument("--json", action="store_true")

    parser = shared.command(commands, "adopt", _adopt, "catalog files that Spark or pyarrow encrypted")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder of table folders, or one table's folder")
    add_common(parser)
    parser.add_argument("--key", metavar="ID", help="the key of a new catalog (default: the files' footer key)")
    parser.add_argument("--table", metavar="NAME", help="adopt only this table")
    parser.add_argument("--overwrite", action="store_true", help="catalog known tables again, as they are now")
