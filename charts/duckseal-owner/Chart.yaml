apiVersion: v2
name: duckseal-owner
description: The data owner's service. It holds the keys, so it belongs in a cluster that the owner trusts
version: 0.1.0
kubeVersion: ">=1.30.0-0"
