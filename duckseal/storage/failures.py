"""From a store's refusal to its cause and a next step.

The store's own text is never shown: it may quote a session token, or a URL with a signature.
"""

import enum
import re
from types import TracebackType

from duckseal.base.errors import DucksealError


class Cause(enum.Enum):
    MISSING = enum.auto()
    # A condition did not hold: the object was made or replaced meanwhile.
    CHANGED = enum.auto()
    DENIED = enum.auto()
    CREDENTIALS = enum.auto()
    NO_BUCKET = enum.auto()
    THROTTLED = enum.auto()
    UNAVAILABLE = enum.auto()
    # A store allows names that obstore refuses, and one of them fails a whole listing.
    UNUSABLE_NAME = enum.auto()


class StorageError(DucksealError):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class ignoring:
    """Like `contextlib.suppress`, for one cause."""

    def __init__(self, cause: Cause) -> None:
        self._cause = cause

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> bool:
        return isinstance(error, StorageError) and error.cause == self._cause


CREDENTIALS = {
    "s3": "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS",
    "az": "AZURE_STORAGE_ACCOUNT_NAME, and AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN",
}
_ENDPOINT = {"s3": "AWS_ENDPOINT_URL", "gs": "GOOGLE_BASE_URL", "az": "AZURE_STORAGE_ENDPOINT"}

# Each pattern is for the HTTP status and the error's code. The first that matches wins.
_EXPLANATIONS = (
    (r".* (NoSuchBucket|ContainerNotFound)", Cause.NO_BUCKET, "there is no such bucket. Check its name, or create it"),
    (
        r".* (ExpiredToken|TokenRefreshRequired)",
        Cause.CREDENTIALS,
        "the credentials have expired. Get new ones, and set {credentials}",
    ),
    (
        r"401 .*|.* (InvalidAccessKeyId|SignatureDoesNotMatch|InvalidToken(Id)?|AuthenticationFailed)",
        Cause.CREDENTIALS,
        "the store does not accept the credentials, which may have expired. Check {credentials}",
    ),
    (r".* RequestTimeTooSkewed", Cause.CREDENTIALS, "this machine's clock is too far from the store's. Set it"),
    (
        r"30[17] .*|.* (AuthorizationHeaderMalformed|IllegalLocationConstraintException)",
        Cause.NO_BUCKET,
        "the bucket is in another region. Set AWS_REGION to that one",
    ),
    (r".* InvalidObjectState", Cause.DENIED, "it is archived. Restore it to a storage class that can be read"),
    (
        r"403 .*",
        Cause.DENIED,
        "access is denied. Ask for the right to read and list there, and for changes also to write and delete",
    ),
    (r"404 .*", Cause.MISSING, "there is no such object. Check the name"),
    (r"(409|412|416) .*", Cause.CHANGED, "it has changed meanwhile. Run the command again"),
    (
        r"429 .*|.* (SlowDown\w*|ServiceUnavailable|ServerBusy)",
        Cause.THROTTLED,
        "the store still asks for fewer requests, after several tries. Run the command again later",
    ),
    (r"501 .*", Cause.DENIED, "the store lacks a feature that this needs, such as conditional puts. Upgrade it"),
    (r"5.*", Cause.UNAVAILABLE, "the store failed, on each of several tries. Run the command again later"),
    (r"\d.*", Cause.UNAVAILABLE, "the store refused the request. Check the name, and {endpoint} if it is set"),
)


def _status_and_code(text: str) -> str:
    """obstore has them only in the text of its errors."""
    if "redirect without LOCATION" in text:
        return "301 "
    if "Failed to parse value for CONTENT_RANGE" in text:  # MinIO's way to say that an object is empty.
        return "416 "
    if one_key := re.search(r"request failed for key .*\(code: (\w{1,64})\)$", text):  # Of several that are deleted.
        return {"AccessDenied": "403 AccessDenied"}.get(
            one_key[1], f"{one_key[1]} " if one_key[1].isdigit() else "500 "
        )
    status = re.search(r"non-2xx status code: (\d{3})", text)
    code = re.search(r"<Code>(\w{1,64})</Code>", text)
    return f"{status[1]} {code[1] if code else ''}" if status else ""


def is_passing(error: Exception) -> bool:
    """Of those that obstore has not tried again: a broken connection, and two answers that S3 says to retry."""
    passing = r"retries: 0,.*kind: (Interrupted|Timeout),|<Code>(ConditionalRequestConflict|RequestTimeout)</Code>"
    return re.search(passing, str(error), re.DOTALL) is not None


def _unusable_name(text: str) -> str | None:
    """What is wrong and what to do, if obstore has refused an object's name."""
    advice = "Rename or delete that object with the store's own tools"
    if found := re.search(r'Path "(.*)" contained empty path segment', text, re.DOTALL):
        return f"the name {found[1]!r} has //, which duckseal cannot read. {advice}"
    if found := re.search(r'Error parsing Path "(.*)": Encountered illegal character', text, re.DOTALL):
        return (
            f"the name {found[1]!r} has a dot for a folder or a control character, which duckseal cannot read. {advice}"
        )
    return None


def explained(error: Exception, scheme: str, attempt: str) -> StorageError:
    """`attempt` is such as "Cannot read s3://lake/x"."""
    text = str(error).partition("\n\nDebug source:")[0]
    if problem := _unusable_name(text):
        return StorageError(Cause.UNUSABLE_NAME, f"{attempt}: {problem}.")
    if re.search(r"(?i)invalid list response", text):
        advice = f"Look there for a name with a control character, and check {_ENDPOINT[scheme]} if it is set."
        return StorageError(Cause.UNAVAILABLE, f"{attempt}: the store's listing is not well-formed. {advice}")
    answer = _status_and_code(text)
    names = {"credentials": CREDENTIALS[scheme], "endpoint": _ENDPOINT[scheme]}
    for pattern, cause, explanation in _EXPLANATIONS:
        if answer and re.fullmatch(pattern, answer):
            return StorageError(cause, f"{attempt} ({answer.strip()}): {explanation.format(**names)}.")
    if re.search(r"(?i)token request|/latest/|computeMetadata|/metadata/identity|credential", text):
        return StorageError(Cause.CREDENTIALS, f"{attempt}: no credentials could be had. Set {names['credentials']}.")
    advice = f"Check the network, and {names['endpoint']} if it is set, with its http:// or https://."
    return StorageError(Cause.UNAVAILABLE, f"{attempt}: the store gave no usable answer. {advice}")
