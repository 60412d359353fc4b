"""How a certificate is named: in a policy, in an agreement and to people."""

FINGERPRINT = "[0-9a-f]{64}"


def fingerprint_of(pem: str) -> str:
    """Of the first certificate in it. Raises ValueError if there is none."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes

    return x509.load_pem_x509_certificate(pem.encode()).fingerprint(hashes.SHA256()).hex()
