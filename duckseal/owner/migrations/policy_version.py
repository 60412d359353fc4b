"""Brings policy.toml from version 1 to version 2, which has no `compatibility`."""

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
from duckseal.owner.policy.policy_file import NAME, REPLACED, RETIRED, VERSION, PolicyFile

_NO_CHANGE = "Nothing changes for analysts."
_CHANGE = (
    "Analysts now get answers in PostgreSQL's form: lists arrive as arrays and structs as json, not as text; "
    "unquoted column names are in lower case; ORDER BY ... DESC puts nulls first; and float, numeric, LIKE and "
    "version() are PostgreSQL's. Tell those whose programs rely on DuckDB's form."
)
_CODECS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def _new_text(old: TomlFile) -> str:
    document = tomlkit.parse(old.text)
    document.pop(RETIRED, None)
    if "version" in document:
        document["version"] = VERSION
        text = document.as_string()
    else:
        line_end = "\r\n" if "\r\n" in old.text else "\n"
        text = f"version = {VERSION}{line_end}{document.as_string()}"
    meant = {name: value for name, value in old.values.items() if name != RETIRED} | {"version": VERSION}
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


def _rewrite(folder: Path, old: TomlFile, effect: str) -> None:
    """The policy is replaced last, so the next command repeats all of a migration that was killed."""
    path, file = old.path.resolve(), PolicyFile.read(folder)
    if file.text != old.text:  # It is being edited, or another command has just migrated it.
        return
    content = _encoded_like(file.content, _new_text(old))
    kept = folder / REPLACED / f"policy-version-1-{hashlib.sha256(file.content).hexdigest()[:8]}.toml"
    kept.parent.mkdir(0o700, exist_ok=True)
    with durable.replacing(kept) as staged:
        _fill_like(staged, path, file.content)
    with durable.staging_folder(path.parent) as staging:
        _fill_like(staging / NAME, path, content)
        durable.sync(staging / NAME)
        if PolicyFile.read(folder) == file:  # An editor takes no file lock.
            warn(
                f"migrating {old.path} to version {VERSION}, which has no `{RETIRED}`, with a copy in {kept}. {effect}"
            )
            durable.publish(staging / NAME, path)


def _require_able_service(folder: Path) -> None:
    """One that could not read the file would miss the owner's edits."""
    if service_report.is_outdated(folder):
        raise DucksealError("The service that is running could not read the new version. Restart it.")


def migrate(folder: Path) -> None:
    """It never fails, since a policy of version 1 means the same whether or not it could be rewritten."""
    try:
        old = TomlFile.read(folder / NAME, VERSION)
    except (DucksealError, OSError):  # Whatever needs the policy says what is wrong with it.
        return
    if old.version == VERSION or not PolicyFile.read(folder).is_recognisable:
        return
    effect = _NO_CHANGE if old.values.get(RETIRED) == "postgresql" else _CHANGE
    try:
        _require_able_service(folder)
        with durable.locked_within(folder, PATIENCE_SECONDS):
            _rewrite(folder, old, effect)
    except (DucksealError, OSError, TOMLKitError, ValueError) as error:
        warn(f"{old.path} is read as version {VERSION}. {effect} The file could not be migrated yet: {error}")
