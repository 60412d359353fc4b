"""Verifies the reports of SEV-SNP against AMD's certificates."""
