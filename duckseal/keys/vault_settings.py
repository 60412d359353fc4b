"""A key file's [vault] table. This imports pydantic, so it is imported only for a key file that has one."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from duckseal.base import settings_models, toml_files
from duckseal.base.errors import DucksealError
from duckseal.base.settings_models import SettingsModel, Text, UnquotedValueError
from duckseal.base.toml_files import InvalidTomlError, TomlFile
from duckseal.keys import key_path


def _url(value: object) -> str:
    if not isinstance(value, str) or not value.startswith(("https://", "http://")) or "\0" in value:
        raise UnquotedValueError(
            'address is missing or wrong. It takes a URL such as "https://vault.example.com:8200".'
        )
    return value


def _no_secret(text: str) -> str:
    """Later messages print these settings."""
    if key_path.is_spelled_key(text):
        raise UnquotedValueError("this takes a path, and looks like a key or a token. Keep a token in a file.")
    return text


class VaultSettings(SettingsModel):
    address: Annotated[str, BeforeValidator(_url)]
    # Paths are relative to the key file's folder.
    token_file: Annotated[Text, AfterValidator(_no_secret)] = ""
    ca_file: Annotated[Text, AfterValidator(_no_secret)] = ""
    mount: Text = "transit"
    namespace: Text = ""


class _WithVault(SettingsModel):
    vault: VaultSettings


def parse(path: Path, table: str) -> VaultSettings:
    """`table` is the key file with the lines of all other tables left empty, so a mistake keeps its line's number."""
    try:
        values = toml_files.parse(table)
    except InvalidTomlError as error:
        raise DucksealError(f"The [vault] table of the key file {path} is not valid TOML: {error}") from None
    return settings_models.validate(_WithVault, TomlFile(path, table, values, 1)).vault
