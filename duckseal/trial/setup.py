"""Fills a trial's folder with what the owner's and the operator's first commands would write."""

import dataclasses
import hashlib
import io
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.dataset import catalog, changing, key_uses
from duckseal.dataset.catalog import Table
from duckseal.dataset.names import ByName
from duckseal.dataset.seen import SeenRevision
from duckseal.deploy.plan import settings
from duckseal.engine import open_dataset_sql
from duckseal.ingest.encrypt import encrypt
from duckseal.ingest.request import Request, Stored
from duckseal.ingest.sources import inputs, readers
from duckseal.ingest.sources.inputs import Source
from duckseal.ingest.working_database import open_working_database
from duckseal.keys.key_file import add_keys
from duckseal.keys.ring import KeyRing
from duckseal.owner.folder import Owner
from duckseal.owner.policy import policy_file, pseudonyms
from duckseal.trial import copies, masks
from duckseal.trial.folder import DATA, KEYS, OWNER, SETTINGS, TrialFolder

_FOOTER_KEY, _COLUMN_KEY = "main", "pii"
# Each names a role and its user. The first is the role that `owner init` writes.
ANALYST, MASKED = "analyst", "masked"


@dataclass(frozen=True)
class TrialRequest:
    files: Sequence[str]
    # How to read each of them.
    reading: Request
    masks: Sequence[str]


@dataclass(frozen=True)
class TrialTable:
    stored: Stored
    # What the role "masked" gets as pseudonyms. Without any, it gets no view of the table.
    masked: Sequence[str] = ()
    # What its view lacks, with the reason.
    left_out: Mapping[str, str] = dataclasses.field(default_factory=dict)


@contextmanager
def _naming(file: str, request: TrialRequest) -> Iterator[None]:
    try:
        yield
    except DucksealError as error:
        if len(request.files) == 1:
            raise
        raise DucksealError(
            f"{error}\nThat is about {file}. An option holds for all the files; if this one needs its own, leave it "
            "out, and add it with `duckseal encrypt` afterwards."
        ) from None


def _find_sources(request: TrialRequest, folder: Path, cleanup: ExitStack) -> dict[str, tuple[str, Source]]:
    """By the names of their tables, each with the file as it was given."""
    reading, found = request.reading, ByName[tuple[str, Source]]()
    if reading.table and len(request.files) > 1:
        raise DucksealError("--table names the table of one file. Leave it out, and each is named after its file.")
    for file in request.files:
        source = inputs.find(file, folder, cleanup, reading.skip)
        name = reading.table or (reading.from_table or "").rpartition(".")[2] or source.name
        if not name:
            raise DucksealError("This source has no name. Give the table one with --table.")
        if name in found:
            raise DucksealError(
                f'{found[name][0]} and {file} would both be the table "{name}". Rename one; or, to make one table of '
                "them, give their folder or a pattern in quotes."
            )
        found[changing.check_table_name(name)] = file, source
    return dict(found.items())


def _origin(request: TrialRequest, sources: Mapping[str, tuple[str, Source]]) -> str:
    contents = sorted((name, [file.fingerprint() for file in source.files]) for name, (_, source) in sources.items())
    options = {name: value for name, value in dataclasses.asdict(request.reading).items() if value}
    return hashlib.sha256(repr((contents, options, sorted(set(request.masks)))).encode()).hexdigest()


def _column_types(source: Source, reading: Request) -> list[dict[str, str]]:
    """Of each of its files."""
    with open_working_database(KeyRing(None)) as db:
        parts = readers.read_any(source, readers.with_parsed_types(reading, db), None, db, [])
        return [dict(part.types().items()) for part in parts]


def _columns_to_mask(request: TrialRequest, sources: Mapping[str, tuple[str, Source]]) -> dict[str, list[str]]:
    types: dict[str, list[dict[str, str]]] = {name: [] for name in sources}
    for name, (file, source) in sources.items() if request.masks else ():
        with _naming(file, request):
            types[name] = _column_types(source, request.reading)
    masks.require_matches([each for table in types.values() for each in table], request.masks)
    return {
        name: [column for each in table for column in masks.masked_columns(each, request.masks)]
        for name, table in types.items()
    }


def _find_copies(staging: Path, ring: KeyRing, masked: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    tables: dict[str, Table] = catalog.load(staging / DATA, ring)[0].tables
    with durable.staging_folder(staging) as spill, open_working_database(ring, spill) as db:
        db.run(open_dataset_sql(staging / DATA, None))
        return copies.find(db, tables, masked)


def _with_masks(stored: Mapping[str, Stored], staging: Path, ring: KeyRing) -> dict[str, TrialTable]:
    masked = {name: list(table.column_keys) for name, table in stored.items() if table.column_keys}
    copied = _find_copies(staging, ring, masked) if masked else {}
    tables = {name: TrialTable(table) for name, table in stored.items()}
    for name, columns in masked.items():
        types = stored[name].schema.types
        unknown = [each for each in types if each not in columns and masks.may_hold_any_field(types[each])]
        left_out = dict.fromkeys(unknown, "may have a masked field inside")
        left_out |= dict.fromkeys(copied[name], "repeats the values of a masked column")
        tables[name] = TrialTable(stored[name], columns, left_out)
    return tables


def _view(name: str, table: TrialTable) -> Any:
    columns = [column for column in table.stored.schema.types if column not in table.left_out]
    sql = masks.view_sql(name, columns, table.masked)
    if "'''" in sql or not all(each.isprintable() for each in (name, *columns)):
        return sql
    return tomlkit.value(f"'''\n{sql}\n'''")  # In this form, the owner's edits need no escapes for either quote.


def _add_masked_role(path: Path, tables: Mapping[str, TrialTable]) -> None:
    policy: Any = tomlkit.parse(path.read_text())
    policy["roles"][ANALYST]["keys"] = [_COLUMN_KEY]
    views = {name: _view(name, table) for name, table in tables.items() if table.masked}
    policy["roles"][MASKED] = {"views": views}
    durable.write_file(path, tomlkit.dumps(policy))


def _make_owner(staging: Path, tables: Mapping[str, TrialTable]) -> None:
    folder = staging / OWNER
    Owner.create(folder, staging / DATA, staging / KEYS, tables)
    owner = Owner(folder, is_temporary=True)
    has_masks = any(table.masked for table in tables.values())
    if has_masks:
        _add_masked_role(folder / policy_file.NAME, tables)
        with redirect_stderr(io.StringIO()):  # It would name a path in the staging folder.
            pseudonyms.key_of(folder)
    for name in (ANALYST, MASKED) if has_masks else (ANALYST,):
        owner.add_user(name, name)
    owner.prepare()


def _refuse_other_files(folder: Path) -> DucksealError:
    place = shlex.quote(str(folder))
    return DucksealError(
        f"{folder} has a trial of other files or options, and nothing was changed.\n"
        f"  To start it again as it is: duckseal try --folder {place}\n"
        f"  To add a file to it:        duckseal encrypt FILE {place}/{DATA} --keys {place}/{KEYS}\n"
        "  To begin another:           give a new --folder, or delete that one"
    )


def _forget_dataset(place: Path) -> None:
    """As `duckseal forget` does."""
    SeenRevision(place).forget()
    key_uses.forget(place)


def fill(folder: TrialFolder, request: TrialRequest) -> dict[str, TrialTable]:
    """Returns no tables if the folder was filled from this very request before."""
    with ExitStack() as cleanup:
        sources = _find_sources(request, folder.path, cleanup)
        origin = _origin(request, sources)
        if folder.is_filled:
            if folder.origin != origin:
                raise _refuse_other_files(folder.path)
            return {}
        to_mask = _columns_to_mask(request, sources)
        _forget_dataset(folder.path / DATA)  # An earlier trial may have been deleted from there.

        staging = cleanup.enter_context(folder.filling(origin))
        _forget_dataset(staging / DATA)
        cleanup.callback(_forget_dataset, staging / DATA)
        add_keys(staging / KEYS, [_FOOTER_KEY, _COLUMN_KEY] if request.masks else [_FOOTER_KEY])
        ring, stored = KeyRing(staging / KEYS), {}
        for name, (file, source) in sources.items():
            keys = dict.fromkeys(to_mask[name], _COLUMN_KEY)
            table = dataclasses.replace(request.reading, key=_FOOTER_KEY, column_keys=keys, table=name)
            with _naming(file, request):
                stored[name] = encrypt(source, staging / DATA, table, ring)
        tables = _with_masks(stored, staging, ring)
        _make_owner(staging, tables)
        durable.write_file(staging / SETTINGS, settings.template("server", [DATA], f"{OWNER}/owner.crt"))
        return tables
