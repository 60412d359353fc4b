"""A Spark master and its workers on loopback. For tests and the demo."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

import duckseal.spark
from duckseal.base.processes import die_with_parent
from duckseal.deploy.run.child import free_port

LOOPBACK = "127.0.0.1"


@contextmanager
def _daemon(folder: Path, name: str, main_class: str, *arguments: str) -> Iterator[None]:
    """Its web page cannot be turned off. SPARK_LOCAL_IP keeps that on loopback."""
    launcher = Path(pyspark.__file__).with_name("bin") / "spark-class"
    command = [str(launcher), f"org.apache.spark.deploy.{main_class}", "--host", LOOPBACK, "--webui-port", "0"]
    settings = {"SPARK_DAEMON_MEMORY": "512m", "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false"}
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen(
            [*command, *arguments],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=die_with_parent,
        )
    with process:
        try:
            yield
        finally:
            process.terminate()


def _end_driver() -> None:
    """pyspark keeps its JVM after a session, and a later session would inherit that one's class path."""
    context = pyspark.SparkContext
    if (gateway := context._gateway) is not None:
        gateway.shutdown()
        gateway.proc.communicate()
        context._gateway = context._jvm = None


def _await_line(log: Path, text: str, count: int) -> None:
    deadline = time.monotonic() + 180
    while log.read_text().count(text) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Spark did not start. See {log} and the logs beside it.")
        time.sleep(0.2)


@contextmanager
def cluster(folder: Path, workers: int = 2, jars: Sequence[Path] = ()) -> Iterator[SparkSession]:
    """A session, with the data source registered, on workers of one core each. Their logs and files go to `folder`."""
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        SPARK_LOCAL_IP=LOOPBACK,
        SPARK_LOCAL_DIRS=str(folder),
        PYSPARK_PYTHON=sys.executable,
    )
    port = free_port()
    master, class_path = f"spark://{LOOPBACK}:{port}", os.pathsep.join(map(str, jars))
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.extraClassPath": class_path,
        "spark.executor.extraClassPath": class_path,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": str(workers),
        "spark.sql.shuffle.partitions": str(workers),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with ExitStack() as stack:
        stack.enter_context(_daemon(folder, "master", "master.Master", "--port", str(port)))
        _await_line(folder / "master.log", "New state: ALIVE", 1)
        for name in (f"worker{number}" for number in range(workers)):
            resources = ["--cores", "1", "--memory", "1g", "--work-dir", str(folder / name)]
            stack.enter_context(_daemon(folder, name, "worker.Worker", *resources, master))
        _await_line(folder / "master.log", "Registering worker", workers)
        _end_driver()
        stack.callback(_end_driver)
        spark = stack.enter_context(SparkSession.builder.master(master).config(map=settings).getOrCreate())
        duckseal.spark.register(spark)
        yield spark
