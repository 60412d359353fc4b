"""Runs a server in a virtual machine: under QEMU, or in one that a cloud has started."""
