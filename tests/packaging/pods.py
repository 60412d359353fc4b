"""Runs the first pod of a rendered chart under bubblewrap, with the image's and the chart's own command, environment,
user and mounts. It shares this machine's network, and has no cgroup and no seccomp profile."""

import json
import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.packaging.charts import pod_of

NAME = "db-0"
# What a cluster's DNS would answer.
HOSTS = f"127.0.0.1 localhost {NAME} {NAME}.db-pods\n"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Image:
    """As skopeo and umoci read it. Both check each digest."""

    def __init__(self, archive, folder):
        output_of("skopeo", "copy", "--preserve-digests", f"oci-archive:{archive}", f"oci:{folder}/layout:copy")
        output_of("umoci", "raw", "unpack", "--rootless", "--image", f"{folder}/layout:copy", folder / "root")
        self.digest = json.loads(output_of("skopeo", "inspect", f"oci:{folder}/layout:copy"))["Digest"]
        self.config = json.loads(output_of("skopeo", "inspect", "--config", f"oci:{folder}/layout:copy"))["config"]
        self.root = folder / "root"
        self.root.chmod(0o755)


def hand_over(folder, user):
    """Under root the pod really runs as its user. Anyone else's own id is mapped to that."""
    if os.geteuid() == 0:
        output_of("chown", "-R", f"{user}:{user}", folder)


class Pod:
    def __init__(self, image, objects, folder, claims, secrets):
        """`claims` has the folder of each claim that exists already, and `secrets` each Secret's variables."""
        self._image, self._folder, spec = image, folder, pod_of(objects)
        (self.container,), self._user = spec["containers"], spec["securityContext"]["runAsUser"]
        assert self.container["securityContext"]["readOnlyRootFilesystem"] and self._user != 0
        self.volumes = {each["name"]: self._volume(each, objects, claims) for each in spec["volumes"]}
        for claim in objects["StatefulSet", "db"]["spec"].get("volumeClaimTemplates", []):
            fresh = self.volumes[claim["metadata"]["name"]] = self._empty_folder()
            (fresh / "lost+found").mkdir(0o700)
        self._environment = dict(each.split("=", 1) for each in image.config["Env"])
        for source in self.container.get("envFrom", []):
            self._environment |= secrets[source["secretRef"]["name"]]
        for each in self.container["env"]:
            is_name = each.get("valueFrom") == {"fieldRef": {"fieldPath": "metadata.name"}}
            self._environment[each["name"]] = NAME if is_name else self._expanded(each["value"])

    def _empty_folder(self):
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        hand_over(folder, self._user)
        return folder

    def _volume(self, volume, objects, claims):
        if "persistentVolumeClaim" in volume:
            return claims[volume["persistentVolumeClaim"]["claimName"]]
        folder = self._empty_folder()
        if "emptyDir" not in volume:
            for name, text in objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (folder / name).write_text(text)
        return folder

    def _expanded(self, text):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda at: self._environment.get(at[1], at[0]) if at[1] else "$", text)

    def _start(self, command, **options):
        root = self._image.root
        (root / "etc/hosts").write_text(HOSTS)
        mounts = ["--ro-bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys"]
        for place in ("/proc", "/dev", "/sys", *(mount["mountPath"] for mount in self.container["volumeMounts"])):
            (root / place.lstrip("/")).mkdir(parents=True, exist_ok=True)  # As a container's runtime does.
        for mount in self.container["volumeMounts"]:
            source = self.volumes[mount["name"]] / mount.get("subPath", "")
            mounts += ["--ro-bind" if mount.get("readOnly") else "--bind", source, mount["mountPath"]]
        user, start_dir = str(self._user), self.container.get("workingDir") or self._image.config.get("WorkingDir", "/")
        apart = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent"]
        sandbox = ["/usr/bin/bwrap", *apart, "--uid", user, "--gid", user, *mounts, "--chdir", start_dir]
        if os.geteuid() == 0:
            options |= {"user": self._user, "group": self._user, "extra_groups": []}
        return subprocess.Popen([*sandbox, *command], env=self._environment, cwd="/", text=True, **options)

    def execute(self, *command):
        """As `kubectl exec`. Returns the exit status and the output."""
        with self._start(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            output = process.stdout.read()
        return process.returncode, output

    @contextmanager
    def running(self):
        command = [*self._image.config["Entrypoint"], *map(self._expanded, self.container["args"])]
        with tempfile.NamedTemporaryFile("a", dir=self._folder) as log:
            self._log, self.process = Path(log.name), self._start(command, stdout=log, stderr=log)
            try:
                yield self
            finally:
                self.process.kill()
                self.process.wait()
                print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def first_process(self):
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def stop(self):
        os.kill(self.first_process, signal.SIGTERM)
