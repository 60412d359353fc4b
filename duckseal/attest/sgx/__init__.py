"""Verifies SGX's quotes against Intel's collateral."""
