"""`duckseal sql --server`: a small client with a prompt."""

import argparse
import csv
import sys
from pathlib import Path
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from duckseal.base.errors import DucksealError
from duckseal.base.text_tables import counted, format_table
from duckseal.client import json_rows

_SHORTCUTS = {"\\dt": "SHOW TABLES", ".tables": "SHOW TABLES", "\\d": "SHOW TABLES"}


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="duckseal sql --server", add_help=False)
    parser.add_argument("-c", "-s", dest="scripts", action="append", default=[], metavar="SQL")
    parser.add_argument("-f", dest="scripts", action="append", type=lambda path: Path(path).read_text(), metavar="FILE")
    parser.add_argument("-json", action="store_true")
    parser.add_argument("-csv", action="store_true")
    parser.add_argument("-noheader", action="store_true")
    return parser.parse_args(arguments)


def _show(cursor: psycopg.Cursor[Any], options: argparse.Namespace) -> None:
    if cursor.description is None or cursor.pgresult is None:
        if not options.json and not options.csv:
            print(cursor.statusmessage or "")
        return
    names, result = [column.name for column in cursor.description], cursor.pgresult
    if options.json:
        print(json_rows.dumps(cursor, result, names))
        return
    values = ([result.get_value(row, column) for column in range(len(names))] for row in range(result.ntuples))
    rows = [names] * (not options.noheader) + [["NULL" if v is None else v.decode() for v in row] for row in values]
    if options.csv:
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
    else:
        print(f"{format_table(rows)}\n({counted(result.ntuples, 'row')})")


def run(connection: psycopg.Connection[Any], options: argparse.Namespace) -> None:
    def execute(text: str) -> None:
        text = _SHORTCUTS.get(text, f"DESCRIBE {text[3:]}" if text.startswith("\\d ") else text)
        try:
            cursor = connection.execute(text.encode(), prepare=False)
            _show(cursor, options)
            while cursor.nextset():
                _show(cursor, options)
        except psycopg.Error as error:
            if connection.info.transaction_status == TransactionStatus.ACTIVE:  # psycopg cannot leave a COPY.
                connection.close()
                raise DucksealError("This client cannot COPY. Run the query with -csv, or use psql's \\copy.") from None
            raise DucksealError(str(error)) from None

    def execute_and_go_on(text: str) -> None:
        try:
            execute(text)
        except KeyboardInterrupt:  # psycopg has cancelled the query.
            print("Cancelled.")
        except DucksealError as error:
            if connection.closed:
                raise
            print(error, file=sys.stderr)

    if options.scripts or not sys.stdin.isatty():
        for script in options.scripts or [sys.stdin.read()]:
            execute(script)
    else:
        from duckseal.base import prompt

        print("Connected. The SQL is PostgreSQL's. \\dt lists the tables, and Ctrl-D ends the session.")
        prompt.interact("duckseal", execute_and_go_on)
