"""The clients of a server: attestation, the owner's operations and analysts' connections."""
