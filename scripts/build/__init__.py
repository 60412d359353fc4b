"""Steps of the build and of its checks."""
