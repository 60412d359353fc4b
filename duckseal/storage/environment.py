"""The environment variables by which each cloud's clients are configured."""

import os
import re
from collections.abc import Mapping

from duckseal.storage.failures import Cause, StorageError

_PREFIXES = ("AWS_", "GOOGLE_", "AZURE_")
_ENDPOINTS = {
    "s3": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "gs": ("GOOGLE_BASE_URL",),
    "az": ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
}
_NAMES_AND_SECRETS = {
    "s3": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION"),
    "gs": ("GOOGLE_APPLICATION_CREDENTIALS",),
    "az": ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN"),
}


def of_clouds() -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, value) for name, value in os.environ.items() if name.startswith(_PREFIXES)))


def without_clouds(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith(_PREFIXES)}


def endpoints() -> str:
    """A line for each variable that decides which bucket a URL means, after that URL's scheme."""
    names = _ENDPOINTS | {"az": (*_ENDPOINTS["az"], "AZURE_STORAGE_ACCOUNT_NAME")}
    found = ((scheme, os.environ.get(name, "").rstrip("/")) for scheme in names for name in names[scheme])
    return "\n".join(dict.fromkeys(f"{scheme}={value}" for scheme, value in found if value))


def names_plain_http(scheme: str) -> bool:
    """Whoever names such an endpoint means it."""
    return any(os.environ.get(name, "").lower().startswith("http://") for name in _ENDPOINTS[scheme])


def require_well_formed(scheme: str) -> None:
    """obstore puts these into URLs and headers unchecked, and panics."""
    for name in (*_ENDPOINTS[scheme], *_NAMES_AND_SECRETS[scheme]):
        value = os.environ.get(name, "")
        if value != value.strip() or not value.isprintable():
            problem = f"{name} has a space or a line's end around it, as from a file saved on Windows. Remove that."
            raise StorageError(Cause.CREDENTIALS, problem)
        if value and name in _ENDPOINTS[scheme] and not re.fullmatch(r"(?ai)https?://[\w.:\[\]-]+(/[\w./%-]*)?", value):
            raise StorageError(Cause.UNAVAILABLE, f"{name} is no URL. Write it as https://HOST or http://HOST:PORT.")
