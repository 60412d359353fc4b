apiVersion: v2
name: duckseal
description: Replicas of a duckseal server, from the image that `duckseal build --oci` writes
version: 0.1.0
# The image has no `sleep`, so the pause before a stop is the kubelet's own.
kubeVersion: ">=1.30.0-0"
