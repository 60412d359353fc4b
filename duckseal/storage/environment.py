"""The environment variables by which each cloud's clients are configured."""

import os
from collections.abc import Mapping

from duckseal.storage.failures import CREDENTIALS, Cause, StoreError

_PREFIXES = ("AWS_", "GOOGLE_", "AZURE_")
_ENDPOINTS = {
    "s3": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "gs": ("GOOGLE_BASE_URL",),
    "az": ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
}
# With none of these, the client asks the machine's metadata service.
_AWS_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
)


def of_clouds() -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, value) for name, value in os.environ.items() if name.startswith(_PREFIXES)))


def without_clouds(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith(_PREFIXES)}


def names_plain_http(scheme: str) -> bool:
    """Whoever names such an endpoint means it."""
    return any(os.environ.get(name, "").lower().startswith("http://") for name in _ENDPOINTS[scheme])


def require_aws_credentials() -> None:
    """obstore would go on to the machine's own role, against what either of these variables asks."""
    if any(os.environ.get(name) for name in _AWS_SOURCES):
        return
    if os.environ.get("AWS_PROFILE"):
        advice = 'duckseal reads no AWS profile. Run: eval "$(aws configure export-credentials --format env)"'
        raise StoreError(Cause.CREDENTIALS, advice)
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        raise StoreError(Cause.CREDENTIALS, f"There are no credentials for S3. Set {CREDENTIALS['s3']}.")
