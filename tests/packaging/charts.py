"""Helm, on the project's charts."""

import json
import os
import subprocess
import tempfile

import yaml

from tests.harness.paths import ROOT

IMAGE = {"repository": "registry.invalid/duckseal", "digest": f"sha256:{'a' * 64}"}
# The least that each chart takes.
LEAST = {
    "duckseal": {"image": IMAGE, "memoryMiB": 2048, "cpus": 2, "data": {"claim": "dataset"}},
    "duckseal-owner": {"image": IMAGE, "servers": ["db-0.invalid:5433"], "storage": {"claim": "mine"}},
}


def _merged(least, values):
    """As Helm merges them, but an empty table takes the place of a full one."""
    tables = {name: least[name] | own for name, own in values.items() if own and isinstance(least.get(name), dict)}
    return least | values | tables


def helm(action, chart, values, *options, release="db"):
    with tempfile.TemporaryDirectory() as home:
        command = ["helm", action, release, ROOT / "charts" / chart, "--values", "-", *options]
        given, environment = json.dumps(_merged(LEAST[chart], values)), {"PATH": os.environ["PATH"], "HOME": home}
        return subprocess.run(command, input=given, env=environment, capture_output=True, text=True, check=False)


def render(chart, **values):
    """The objects by kind and name."""
    done = helm("template", chart, values)
    assert done.returncode == 0, done.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout) if each}


def pod_of(objects):
    return objects["StatefulSet", "db"]["spec"]["template"]["spec"]
