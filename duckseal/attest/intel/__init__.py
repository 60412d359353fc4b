"""Verifies the quotes of SGX and TDX against Intel's collateral."""
