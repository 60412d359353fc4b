"""The commands for a table's later life: delete, alter, compact, history, restore, drop and vacuum."""

import argparse
import datetime
from collections.abc import Iterable

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import format_size
from duckseal.base.text_tables import counted, format_table
from duckseal.cli import arguments as shared
from duckseal.cli import changes, json_output
from duckseal.dataset import changing
from duckseal.dataset.history import Revision, history
from duckseal.dataset.options import DEFAULT_FILE_SIZE
from duckseal.dataset.vacuum import vacuum
from duckseal.keys.ring import KeyRing


def _delete(arguments: argparse.Namespace) -> None:
    from duckseal.ingest.edit.delete import delete

    ring, options = KeyRing(arguments.keys), changes.options_of(arguments)
    choices = {name: getattr(arguments, name) for name in ("erase", "all_revisions", "allow_empty")}
    done = delete(arguments.dataset, arguments.table, arguments.where, ring, options, **choices)
    verbs = ("Erased", "Would erase") if arguments.erase else ("Deleted", "Would delete")
    what = f'{counted(done.removed, "row")} of table "{done.table}", in {counted(done.files_replaced, "file")}'
    changes.report(done, f"{verbs[arguments.dry_run]} {what}.", arguments, with_counts=True)


def _column_and_text(option: str) -> tuple[str, str]:
    column, has_sign, text = option.partition("=")
    if not column.strip() or not has_sign:
        raise argparse.ArgumentTypeError("it takes a column, then = and a value")
    return column.strip(), text.strip()


def _by_column(pairs: Iterable[tuple[str, str]], option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for column, value in pairs:
        if found.setdefault(column, value) != value:
            raise DucksealError(f'{option} is given twice for "{column}". Keep one.')
    return found


def _alter(arguments: argparse.Namespace) -> None:
    from duckseal.ingest.edit.alter import Alterations, alter

    asked = Alterations(
        _by_column(arguments.rename, "--rename"),
        _by_column(arguments.type, "--type"),
        tuple(arguments.drop_column),
        _by_column(arguments.comment, "--comment"),
        arguments.table_comment,
        () if arguments.no_order else arguments.order_by,
    )
    done = alter(arguments.dataset, arguments.table, asked, KeyRing(arguments.keys), changes.options_of(arguments))
    verb = "Would alter" if arguments.dry_run else "Altered"
    summary = f'{verb} table "{done.table}", in {counted(done.files_replaced, "file")}.'
    is_same = not done.is_committed and not arguments.dry_run
    changes.report(done, f'Table "{done.table}" is so already.' if is_same else summary, arguments, with_counts=True)


def _compact(arguments: argparse.Namespace) -> None:
    from duckseal.ingest.edit.compact import compact

    ring, options = KeyRing(arguments.keys), changes.options_of(arguments)
    done = compact(arguments.dataset, arguments.table, arguments.order_by, arguments.file_size, ring, options)
    replaced = counted(done.files_replaced, "file")
    summary = f"Would compact {replaced}." if arguments.dry_run else f"Compacted {replaced} into {done.files:,}."
    changes.report(
        done, summary if done.files_replaced else "There is nothing to compact.", arguments, with_counts=True
    )


def _restore(arguments: argparse.Namespace) -> None:
    from duckseal.ingest.edit.restore import restore

    ring, options = KeyRing(arguments.keys), changes.options_of(arguments)
    done = restore(arguments.dataset, arguments.table, arguments.revision, ring, options)
    what = f'table "{done.table}" as it was at revision {arguments.revision}'
    summary = f"Would restore {what}." if arguments.dry_run else f"Restored {what}."
    is_same = not done.is_committed and not arguments.dry_run
    changes.report(done, f"The dataset still has {what}." if is_same else summary, arguments, with_counts=True)


def _drop(arguments: argparse.Namespace) -> None:
    done = changing.drop(arguments.dataset, arguments.table, KeyRing(arguments.keys), changes.options_of(arguments))
    verb, what = "Would drop" if arguments.dry_run else "Dropped", counted(done.removed, "row")
    changes.report(done, f'{verb} table "{done.table}": {what} in {counted(done.files_replaced, "file")}.', arguments)


def _shown_time(moment: datetime.datetime | None) -> str:
    return moment.strftime("%Y-%m-%d %H:%M") if moment else ""


def _as_row(each: Revision) -> tuple[object, ...]:
    counts = [f"{count:,}" if each.time else "-" for count in (each.added, each.changed, each.removed)]
    kept = f"until {_shown_time(each.kept_until)}" if each.kept_until else "yes" if each.is_kept else "no"
    return each.revision, _shown_time(each.time), each.table or "", each.action, *counts, kept if each.table else ""


def _as_json(each: Revision) -> dict[str, object]:
    return {
        name: value.isoformat() if isinstance(value, datetime.datetime) else value for name, value in vars(each).items()
    }


def _history(arguments: argparse.Namespace) -> None:
    revisions = history(arguments.dataset, arguments.table, KeyRing(arguments.keys), arguments.digest)
    if arguments.json:
        print(json_output.document({"revisions": list(map(_as_json, revisions))}))
    else:
        heading = ("revision", "time (UTC)", "table", "change", "added", "changed", "removed", "kept")
        print(format_table([heading, *map(_as_row, revisions)]))


def _vacuum(arguments: argparse.Namespace) -> None:
    freed = vacuum(arguments.dataset, KeyRing(arguments.keys), arguments.digest, dry_run=arguments.dry_run)
    files, size = counted(freed.files, "old file"), format_size(freed.size)
    if not freed.files:
        print(f"{arguments.dataset} has no old files to delete.")
    else:
        print(
            f"Would delete {files}, and free {size}." if arguments.dry_run else f"Deleted {files}, which freed {size}."
        )
    if freed.revision:
        print("Note: a command had not finished. If it is still running, it will ask to be run again.")
        print(shared.revision_line(*freed.revision))


def _add_alter(commands: shared.Commands) -> None:
    parser = shared.command(
        commands, "alter", _alter, "rename, convert, drop or comment on columns, or declare an order"
    )
    changes.add_table(parser)
    parser.add_argument("--rename", type=_column_and_text, action="append", default=[], metavar="OLD=NEW")
    parser.add_argument("--type", type=shared.column_type, action="append", default=[], metavar="COL=TYPE")
    parser.add_argument("--drop-column", type=shared.some_names, action="extend", default=[], metavar="COL,COL")
    parser.add_argument(
        "--comment", type=_column_and_text, action="append", default=[], metavar="COL=TEXT", help="no text removes it"
    )
    parser.add_argument("--table-comment", metavar="TEXT")
    order = parser.add_mutually_exclusive_group()
    order.add_argument(
        "--order-by", type=shared.some_names, metavar="COL,COL", help="declare the table's order, as in 'month(day),id'"
    )
    order.add_argument("--no-order", action="store_true", help="remove the declared order")


def add_commands(commands: shared.Commands) -> None:
    parser = shared.command(commands, "delete", _delete, "delete the rows of a table for which a condition holds")
    changes.add_table(parser)
    parser.add_argument("--where", required=True, metavar="SQL", help='such as "id = 103"')
    parser.add_argument("--erase", action="store_true", help="keep them in no revision; this cannot be undone")
    parser.add_argument(
        "--all-revisions", action="store_true", help="erase the earlier revisions even if no row matches"
    )
    parser.add_argument("--allow-empty", action="store_true", help="also if that is every row")

    _add_alter(commands)

    parser = shared.command(commands, "compact", _compact, "put a table's small files together, or sort its rows")
    changes.add_dataset(parser)
    parser.add_argument("table", nargs="?", metavar="TABLE", help="default: all")
    parser.add_argument(
        "--order-by",
        type=shared.some_names,
        default=(),
        metavar="COL,COL",
        help="rewrites every file; default: the declared order",
    )
    parser.add_argument(
        "--file-size",
        type=shared.size,
        default=DEFAULT_FILE_SIZE,
        metavar="SIZE",
        help=f"default: {format_size(DEFAULT_FILE_SIZE)}",
    )
    changes.add_options(parser)

    parser = shared.command(commands, "history", _history, "list a dataset's changes, and which revisions are kept")
    changes.add_dataset(parser)
    parser.add_argument("table", nargs="?", metavar="TABLE", help="default: all")
    json_output.add_option(parser)

    parser = shared.command(commands, "restore", _restore, "make a table what it was at a kept revision")
    changes.add_table(parser)
    parser.add_argument("--revision", type=int, required=True, metavar="N")

    changes.add_table(shared.command(commands, "drop", _drop, "remove a table from a dataset"))

    parser = shared.command(commands, "vacuum", _vacuum, "delete the files of earlier revisions and of killed commands")
    changes.add_dataset(parser)
    parser.add_argument("--dry-run", action="store_true", help="say what would be deleted, and delete nothing")
