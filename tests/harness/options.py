"""How this run was asked to test."""

import os

RUNTIME = os.environ.get("DUCKSEAL_TEST_RUNTIME", "direct")


def seeds(usual_count):
    """DUCKSEAL_TEST_SEEDS gives others: a count, or a range such as 100-200 with both ends."""
    first, is_range, last = os.environ.get("DUCKSEAL_TEST_SEEDS", str(usual_count)).partition("-")
    return range(int(first), int(last) + 1) if is_range else range(int(first))
