"""`duckseal try`: the owner, the operator and the analysts, all on one machine."""
