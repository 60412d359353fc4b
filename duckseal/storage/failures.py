"""From one of obstore's errors to its cause and a next step.

The error's class says whether an object is missing or has changed, and whether access was refused. The service's own
code, the status of any other refusal and the name that fails a listing are only in the error's text. That text is never
shown: it may quote a session token, or a URL with a signature.
"""

import enum
import re
from dataclasses import dataclass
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
    # A service allows names that obstore refuses, and one of them fails a whole listing.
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


@dataclass(frozen=True)
class _Explanation:
    cause: Cause
    text: str


_NO_BUCKET = _Explanation(Cause.NO_BUCKET, "there is no such bucket. Check its name, or create it")
_OTHER_REGION = _Explanation(Cause.NO_BUCKET, "the bucket is in another region. Set AWS_REGION to that one")
_EXPIRED = _Explanation(Cause.CREDENTIALS, "the credentials have expired. Get new ones, and set {credentials}")
_NOT_ACCEPTED = _Explanation(
    Cause.CREDENTIALS, "the provider does not accept the credentials, which may have expired. Check {credentials}"
)
_WRONG_CLOCK = _Explanation(Cause.CREDENTIALS, "this machine's clock is too far from the provider's. Set it")
_ARCHIVED = _Explanation(Cause.DENIED, "it is archived. Restore it to a storage class that can be read")
_DENIED = _Explanation(
    Cause.DENIED, "access is denied. Ask for the right to read and list there, and for changes also to write and delete"
)
_LACKING = _Explanation(
    Cause.DENIED, "the provider lacks a feature that this needs, such as conditional puts. Upgrade it"
)
_MISSING = _Explanation(Cause.MISSING, "there is no such object. Check the name")
_CHANGED = _Explanation(Cause.CHANGED, "it has changed meanwhile. Run the command again")
_THROTTLED = _Explanation(
    Cause.THROTTLED, "the provider still asks for fewer requests, after several tries. Run the command again later"
)
_FAILING = _Explanation(Cause.UNAVAILABLE, "the provider failed, on each of several tries. Run the command again later")
_REFUSED = _Explanation(
    Cause.UNAVAILABLE, "the provider refused the request. Check the name, and {endpoint} if it is set"
)
_NO_CREDENTIALS = _Explanation(Cause.CREDENTIALS, "no credentials could be had. Set {credentials}")
_BAD_LISTING = _Explanation(
    Cause.UNAVAILABLE,
    "the provider's listing is not well-formed. Look for a name with a control character, and check {endpoint} if "
    "it is set",
)
_NO_ANSWER = _Explanation(
    Cause.UNAVAILABLE,
    "the provider gave no usable answer. Check the network, and {endpoint} if it is set, with its http:// or https://",
)

_BY_CODE = {
    "NoSuchBucket": _NO_BUCKET,
    "ContainerNotFound": _NO_BUCKET,
    "AuthorizationHeaderMalformed": _OTHER_REGION,
    "IllegalLocationConstraintException": _OTHER_REGION,
    "ExpiredToken": _EXPIRED,
    "TokenRefreshRequired": _EXPIRED,
    "InvalidAccessKeyId": _NOT_ACCEPTED,
    "SignatureDoesNotMatch": _NOT_ACCEPTED,
    "InvalidToken": _NOT_ACCEPTED,
    "InvalidTokenId": _NOT_ACCEPTED,
    "AuthenticationFailed": _NOT_ACCEPTED,
    "RequestTimeTooSkewed": _WRONG_CLOCK,
    "InvalidObjectState": _ARCHIVED,
    "AccessDenied": _DENIED,
    "SlowDown": _THROTTLED,
    "SlowDownRead": _THROTTLED,
    "SlowDownWrite": _THROTTLED,
    "ServiceUnavailable": _THROTTLED,
    "ServerBusy": _THROTTLED,
}
# For a GenericError, which is also the class of every failure of a listing or of a batch of deletions.
_BY_STATUS = {
    301: _OTHER_REGION,
    307: _OTHER_REGION,
    401: _NOT_ACCEPTED,
    403: _DENIED,
    404: _MISSING,
    416: _CHANGED,
    429: _THROTTLED,
    501: _LACKING,
}
# obstore ends its text with the same again, as Rust would debug it.
_DEBUGGING = "\n\nDebug source:"


def _status_in(text: str) -> int | None:
    if "redirect without LOCATION" in text:
        return 301
    if "Failed to parse value for CONTENT_RANGE" in text:  # MinIO's way to say that an object is empty.
        return 416
    found = re.search(r"(?:non-2xx status code|\(code): (\d{3})", text)
    return int(found[1]) if found else None


def _code_in(text: str) -> str | None:
    """The second form is for one key in a batch of deletions."""
    found = re.search(r"(?:<Code>|\(code: )([A-Za-z]\w{0,63})[<)]", text)
    return found[1] if found else None


def _by_class(error: Exception) -> _Explanation | None:
    from obstore import exceptions

    match error:
        case FileNotFoundError() | exceptions.NotFoundError():
            return _MISSING
        case exceptions.PreconditionError() | exceptions.AlreadyExistsError():
            return _CHANGED
        case exceptions.PermissionDeniedError():
            return _DENIED
        case exceptions.UnauthenticatedError():
            return _NOT_ACCEPTED
    return None


def _by_answer(status: int | None, code: str | None) -> _Explanation | None:
    if status is None:
        return _FAILING if code else None
    return _BY_STATUS.get(status, _FAILING if status >= 500 else _REFUSED)


def _without_answer(text: str) -> _Explanation:
    if "invalid list response" in text.lower():
        return _BAD_LISTING
    signs = ("token request", "/latest/", "computemetadata", "/metadata/identity", "credential")
    return _NO_CREDENTIALS if any(sign in text.lower() for sign in signs) else _NO_ANSWER


def is_left_to_repeat(error: Exception) -> bool:
    """obstore repeats neither of two refusals that S3 says to retry, nor a POST or conditional put that was cut off."""
    text, _, debugging = str(error).partition(_DEBUGGING)
    was_cut_off = "kind: Interrupted," in debugging or "kind: Timeout," in debugging
    return _code_in(text) in ("ConditionalRequestConflict", "RequestTimeout") or (
        was_cut_off and "retries: 0," in debugging
    )


def _unusable_name(text: str) -> str:
    name = text.partition('"')[2].rpartition('" contained' if "empty path segment" in text else '": Encountered')[0]
    fault = "//" if "empty path segment" in text else "a dot for a folder or a control character"
    advice = "Rename or delete that object with the provider's own tools"
    return f"the name {name!r} has {fault}, which duckseal cannot read. {advice}"


def explained(error: Exception, scheme: str, attempt: str) -> StorageError:
    """`attempt` is such as "Cannot read s3://lake/x"."""
    from obstore.exceptions import InvalidPathError

    text = str(error).partition(_DEBUGGING)[0]
    if isinstance(error, InvalidPathError) or (isinstance(error, ValueError) and "parse path" in text):
        return StorageError(Cause.UNUSABLE_NAME, f"{attempt}: {_unusable_name(text)}.")
    status, code = _status_in(text), _code_in(text)
    found = _BY_CODE.get(code or "") or _by_class(error) or _by_answer(status, code) or _without_answer(text)
    answer = " ".join(str(part) for part in (status, code) if part)
    reason = found.text.format(credentials=CREDENTIALS[scheme], endpoint=_ENDPOINT[scheme])
    return StorageError(found.cause, f"{attempt} ({answer}): {reason}." if answer else f"{attempt}: {reason}.")
