"""Brings policy.toml to version 3. Version 1 has `compatibility`, and SQL before version 3 has DuckDB's meaning."""

import codecs
import hashlib
import os
import shutil
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from duckseal.base import durable, toml_files
from duckseal.base.errors import DucksealError, warn
from duckseal.base.toml_files import TomlFile
from duckseal.owner import service_report
from duckseal.owner.machine_copy import PATIENCE_SECONDS
from duckseal.owner.migrations import meaning_changes
from duckseal.owner.migrations.meaning_changes import ChangedSql
from duckseal.owner.policy.definitions import MAY_SHOW_MORE
from duckseal.owner.policy.policy_file import NAME, REPLACED, RETIRED, VERSION, PolicyFile

_MEANING = "Analysts' own SQL now has PostgreSQL's meaning, so that 7 / 2 is 3."
_FORM = (
    "They also get answers in PostgreSQL's form: lists arrive as arrays and structs as json, not as text; "
    "unquoted column names are in lower case; ORDER BY ... DESC puts nulls first; and float, numeric, LIKE and "
    "version() are PostgreSQL's. Tell those whose programs rely on DuckDB's form."
)
_CODECS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def _new_text(old: TomlFile) -> str:
    document = tomlkit.parse(old.text)
    retired = [RETIRED] if old.version == 1 else []
    for name in retired:
        document.pop(name, None)
    if "version" in document:
        document["version"] = VERSION
        text = document.as_string()
    else:
        line_end = "\r\n" if "\r\n" in old.text else "\n"
        text = f"version = {VERSION}{line_end}{document.as_string()}"
    meant = {name: value for name, value in old.values.items() if name not in retired} | {"version": VERSION}
    if toml_files.parse(text) != meant:
        raise DucksealError(f"Set version = {VERSION} in it by hand, and delete any line with {RETIRED}.")
    return text


def _encoded_like(content: bytes, text: str) -> bytes:
    mark = next((mark for mark in _CODECS if content.startswith(mark)), b"")
    return mark + text.encode(_CODECS.get(mark, "utf-8"))


def _fill_like(staged: Path, original: Path, content: bytes) -> None:
    """With the original's time, since a later one would count as an edit, which gives back what was taken away."""
    staged.write_bytes(content)
    shutil.copystat(original, staged)
    if (status := original.stat()).st_uid != staged.stat().st_uid:  # Under sudo, the file must stay its owner's.
        os.chown(staged, status.st_uid, status.st_gid)


def _rewrite(folder: Path, old: TomlFile, effect: str, changes: list[ChangedSql]) -> None:
    """The policy is replaced last, so the next command repeats all of a migration that was killed."""
    path, file = old.path.resolve(), PolicyFile.read(folder)
    if file.text != old.text:  # It is being edited, or another command has just migrated it.
        return
    content = _encoded_like(file.content, _new_text(old))
    kept = folder / REPLACED / f"policy-version-{old.version}-{hashlib.sha256(file.content).hexdigest()[:8]}.toml"
    kept.parent.mkdir(0o700, exist_ok=True)
    with durable.replacing(kept) as staged:
        _fill_like(staged, path, file.content)
    with durable.staging_folder(path.parent) as staging:
        _fill_like(staging / NAME, path, content)
        durable.sync(staging / NAME)
        if PolicyFile.read(folder) == file:  # An editor takes no file lock.
            meaning_changes.keep(folder, changes)
            warn(f"migrating {old.path} to version {VERSION}, with a copy in {kept}. {effect}")
            durable.publish(staging / NAME, path)


def _require_able_service(folder: Path) -> None:
    """One that could not read the file would miss the owner's edits."""
    if service_report.is_outdated(folder):
        raise DucksealError("The service that is running could not read the new version. Restart it.")


def migrate(folder: Path) -> bool:
    """Returns whether there was anything to do, and so to tell.

    It never fails, since an earlier policy is read in the same way whether or not it could be rewritten.
    """
    try:
        old = TomlFile.read(folder / NAME, VERSION)
    except (DucksealError, OSError):  # Whatever needs the policy says what is wrong with it.
        return False
    if old.version == VERSION or not PolicyFile.read(folder).is_recognisable:
        return False
    has_other_form = old.version == 1 and old.values.get(RETIRED) != "postgresql"
    effect = f"{_MEANING} {_FORM}" if has_other_form else _MEANING
    of_sql = "Views and queries now have PostgreSQL's meaning, and any of them may give other rows."
    try:
        changes = meaning_changes.find(folder)
        of_sql = "" if changes is None else meaning_changes.notice(changes)
        if any(MAY_SHOW_MORE in change.verdict for change in changes or []):
            raise DucksealError("Mend the SQL that could show more. It grants nothing until then.")
        _require_able_service(folder)
        with durable.locked_within(folder, PATIENCE_SECONDS):
            _rewrite(folder, old, f"{effect} {of_sql}".strip(), changes or [])
    except (DucksealError, OSError, TOMLKitError, ValueError) as error:
        problem = f"{old.path} is read as version {VERSION}, but could not be migrated yet: {error}"
        warn(f"{problem}\n{effect} {of_sql}".strip())
    return True
