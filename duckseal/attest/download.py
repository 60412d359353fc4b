"""HTTP requests of bounded size, whose failures say what went wrong."""

import http.client
import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from duckseal.attest.untrusted import printable
from duckseal.base.errors import DucksealError

# Intel's largest documents have tens of kilobytes.
LARGEST = 1 << 20
# OpenSSL's X509_V_ERR_ numbers.
_OUT_OF_DATE, _OTHER_NAME = (9, 10), (62, 64)
_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>\d{1,5}))?(/[\w.~%/-]*)?", re.ASCII)


class FetchError(DucksealError):
    """The source gave no collateral, so nothing new is known of the platform."""


class DownloadError(Exception):
    """The message is a cause and a next step, to follow "could not be fetched from URL:"."""


class StatusError(DownloadError):
    def __init__(self, status: int) -> None:
        if 300 <= status < 400:
            advice = "Redirects are not followed: give --pccs or --kds the final address."
        elif status == 429 or status >= 500:
            advice = "The service is busy or failing: try again later."
        elif status in (401, 403):
            advice = "Ask whoever runs it for access."
        else:
            advice = "Check that this is the address of a PCCS with version 4 of the API."
        super().__init__(f"it answered with HTTP status {status}. {advice}")
        self.status = status


@dataclass(frozen=True)
class Download:
    # Their names ignore letter case.
    headers: Mapping[str, str]
    body: bytes


def is_plain_url(url: str) -> bool:
    match = _URL.fullmatch(url)
    return match is not None and int(match["port"] or 0) <= 65535


def no_answer(seconds: float) -> DownloadError:
    return DownloadError(f"it did not answer within {seconds:g} seconds. Check the firewall and https_proxy.")


def _certificate_failure(error: ssl.SSLCertVerificationError) -> str:
    if error.verify_code in _OUT_OF_DATE:
        return "its TLS certificate has expired or is not valid yet. Have it renewed, and check this clock."
    if error.verify_code in _OTHER_NAME:
        return "its TLS certificate is for another name. Use that name in --pccs."
    return (
        f"its TLS certificate is not trusted ({printable(error.verify_message)}). "
        "If a PCCS has a CA of its own, give that CA's certificate with --pccs-ca FILE."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """requests wraps urllib3's error, which wraps the system's."""
    while error is not None:
        yield error
        wrapped = (each for each in error.args if isinstance(each, BaseException))
        error = error.__cause__ or next(wrapped, error.__context__)


def _explain(failure: Exception, seconds: float) -> DownloadError:
    for error in _causes(failure):
        if isinstance(error, TimeoutError):
            return no_answer(seconds)
        if isinstance(error, socket.gaierror):
            return DownloadError("its name was not found in DNS. Check the spelling, the network and https_proxy.")
        if isinstance(error, ConnectionRefusedError):
            return DownloadError("the connection was refused. Check the port, and that the service runs.")
        if isinstance(error, ssl.SSLCertVerificationError):
            return DownloadError(_certificate_failure(error))
        if isinstance(error, ssl.SSLError):
            return DownloadError(f"TLS failed ({printable(error.reason or error)}). Check that this port speaks HTTPS.")
        if isinstance(error, http.client.HTTPException):
            return DownloadError(
                "its answer is cut short or is not HTTP. Check the port, and whether it needs https://."
            )
    return DownloadError(f"the connection failed ({printable(error)}). Check the network and https_proxy.")


def get(url: str, context: ssl.SSLContext, seconds: float) -> Download:
    import requests
    import urllib3

    class Adapter(requests.adapters.HTTPAdapter):
        """The context alone says whom to trust. requests would add its own bundle of CAs."""

        def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
            host, _ = super().build_connection_pool_key_attributes(request, verify, cert)
            return host, {"ssl_context": context, "assert_hostname": None if context.check_hostname else False}

        def cert_verify(self, *_: Any) -> None:
            pass

    # Not a session, which reads ~/.netrc and follows redirects: no answer may send us to another host.
    try:
        request = requests.Request("GET", url, {"User-Agent": "duckseal", "Accept-Encoding": "identity"}).prepare()
        proxies = requests.utils.get_environ_proxies(url)
        with (
            closing(Adapter()) as adapter,
            adapter.send(request, stream=True, timeout=seconds, proxies=proxies) as response,
        ):
            if response.status_code != 200:
                raise StatusError(response.status_code)
            body = b""
            for piece in response.raw.stream(LARGEST // 16, decode_content=False):
                body += piece
                if len(body) > LARGEST:
                    raise DownloadError("its answer is too large to be collateral. Check the address.")
            return Download(response.headers, body)
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        raise _explain(error, seconds) from None


def within(seconds: float, requests: Callable[[], str]) -> str:
    """A socket's timeout covers neither DNS nor an answer that trickles in. A daemon thread can be left behind."""
    result = Future[str]()

    def work() -> None:
        try:
            result.set_result(requests())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise no_answer(seconds) from None
