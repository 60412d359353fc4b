"""From a host's facts and an operator's settings to every figure of a deployment."""
