"""A PCCS on loopback, which serves a collateral file as Intel's PCCS would."""

import datetime
import ipaddress
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

API = "/sgx/certification/v4/"


def _certificate(name, key, issuer, issuer_key, extensions, days=30):
    now = datetime.datetime.now(datetime.UTC)
    subject, by = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, issuer))
    valid = now - datetime.timedelta(days=2), now + datetime.timedelta(days=days)
    builder = x509.CertificateBuilder(by, subject, key.public_key(), x509.random_serial_number(), *valid)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _tls(folder, host, days, self_signed):
    """Writes ca.pem. A self-signed certificate names no host, as one made by Intel's instructions does not."""
    key, ca_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    if self_signed:
        own = ca = _certificate("PCCS", key, "PCCS", key, [], days)
    else:
        ca = _certificate("PCCS CA", ca_key, "PCCS CA", ca_key, [x509.BasicConstraints(True, None)])
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
        own = _certificate("PCCS", key, "PCCS CA", ca_key, [names], days)
    (folder / "ca.pem").write_bytes(ca)
    (folder / "own.pem").write_bytes(own + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "own.pem")
    return context


def http(status, body=b"", headers=None):
    lines = [f"{name}: {value}\r\n" for name, value in {"Content-Length": len(body), **(headers or {})}.items()]
    return f"HTTP/1.0 {status} -\r\n{''.join(lines)}\r\n".encode() + body


def _answers(collateral, update):
    def signed(name, field):
        return f'{{"{name}":{collateral[field]},"signature":"{collateral[field + "_signature"]}"}}'.encode()

    def chain(header, field):
        return {header: quote(collateral[f"{field}_issuer_chain"], safe="")}

    fmspc = json.loads(collateral["tcb_info"])["fmspc"].upper()
    own_api = API.replace("sgx", json.loads(collateral["tcb_info"])["id"].lower())
    return {
        f"{own_api}tcb?fmspc={fmspc}&update={update}": (
            signed("tcbInfo", "tcb_info"),
            chain("TCB-Info-Issuer-Chain", "tcb_info"),
        ),
        f"{own_api}qe/identity?update={update}": (
            signed("enclaveIdentity", "qe_identity"),
            chain("SGX-Enclave-Identity-Issuer-Chain", "qe_identity"),
        ),
        f"{API}pckcrl?ca=processor&encoding=der": (
            bytes.fromhex(collateral["pck_crl"]),
            chain("SGX-PCK-CRL-Issuer-Chain", "pck_crl"),
        ),
        f"{API}rootcacrl": (collateral["root_ca_crl"].encode(), {}),
        "/IntelSGXRootCA.der": (bytes.fromhex(collateral["root_ca_crl"]), {}),
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        pccs = self.server
        pccs.requests.append(self.path)
        pccs.authorizations.append(self.headers["Authorization"])
        if pccs.trickles:  # Never silent for long enough that a socket would time out.
            self.wfile.write(http(200, headers={"Content-Length": 100_000}))
            while not pccs.closed.wait(0.05):
                self.wfile.write(b" ")
            return
        faults = [raw for part, raw in pccs.faults.items() if part in self.path]
        update = "standard" if self.path.endswith("update=standard") else "early"
        file = pccs.standard if update == "standard" else pccs.collateral
        answer = _answers(json.loads(file.read_text()), update).get(self.path)
        self.wfile.write(faults[0] if faults else http(200, *answer) if answer else http(404))


class Pccs(ThreadingHTTPServer):
    """`faults` maps a part of a path to the bytes that are sent instead. The file is read for each request."""

    def __init__(self, folder, collateral, *, named="127.0.0.1", days=30, self_signed=False, tls=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        folder = Path(folder).absolute()
        folder.mkdir()
        if tls:
            self.socket = _tls(folder, named, days, self_signed).wrap_socket(self.socket, server_side=True)
        self.collateral, self.ca = Path(collateral).absolute(), folder / "ca.pem"
        self.standard = self.collateral  # Until a test lets it lag.
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.authorizations = []
        self.requests, self.faults, self.trickles, self.closed = [], {}, False, threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def server_close(self):
        self.closed.set()
        self.shutdown()
        super().server_close()

    def go_down(self):
        self.faults[""] = http(503)
