"""HTTP requests of bounded size, whose failures say what went wrong."""

import http.client
import socket
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass
from email.message import Message

from duckseal.attest.untrusted import printable

# Intel's largest documents have tens of kilobytes.
LARGEST = 1 << 20
# OpenSSL's X509_V_ERR_ numbers.
_OUT_OF_DATE, _OTHER_NAME = (9, 10), (62, 64)


class DownloadError(Exception):
    """The message is a cause and a next step, to follow "could not be fetched from URL:"."""


class StatusError(DownloadError):
    def __init__(self, status: int) -> None:
        if 300 <= status < 400:
            advice = "Redirects are not followed: give --pccs the final address."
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
    headers: Message
    body: bytes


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


def _explain(error: object, seconds: float) -> DownloadError:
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
        return DownloadError("its answer is cut short or is not HTTP. Check the port, and whether it needs https://.")
    return DownloadError(f"the connection failed ({printable(error)}). Check the network and https_proxy.")


def get(url: str, context: ssl.SSLContext, seconds: float) -> Download:
    # Not urllib's usual opener, which follows redirects: no answer may send us to another host.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler(context=context))
    opener.add_handler(urllib.request.UnknownHandler())
    try:
        with opener.open(url, timeout=seconds) as response:
            if response.status != 200:
                raise StatusError(response.status)
            body = response.read(LARGEST + 1)
            if len(body) > LARGEST:
                raise DownloadError("its answer is too large to be collateral. Check the address.")
            if response.length:  # Bytes that were announced and never came.
                raise http.client.IncompleteRead(body)
            return Download(response.headers, body)
    except urllib.error.URLError as error:
        raise _explain(error.reason, seconds) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _explain(error, seconds) from None
