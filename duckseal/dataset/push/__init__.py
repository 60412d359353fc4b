"""`duckseal push`: brings a copy of a dataset up to its latest revision. `run.py` has the order of the steps."""
