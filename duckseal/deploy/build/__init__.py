"""From a plan to a signed deployment folder."""
