"""The analyst's side of a server: attestation, and connections to the enclave that passed it."""
