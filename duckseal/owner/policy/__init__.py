"""policy.toml: who may read what, checked against the dataset."""
