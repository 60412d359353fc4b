"""Superset adds a dataset and draws a chart, in a real browser."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest

from tests.harness.browser import is_listening, page_at
from tests.harness.network import free_port
from tests.harness.options import CLIENTS
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.only_in("clients"), pytest.mark.needs("clients")]


@pytest.fixture
def superset(tmp_path):
    """Its address, and the password of its user "admin"."""
    password, port = secrets.token_hex(), free_port()
    settings = {"SECRET_KEY": secrets.token_hex(), "WTF_CSRF_ENABLED": False, "TALISMAN_ENABLED": False}
    Path("config.py").write_text("".join(f"{name} = {value!r}\n" for name, value in settings.items()))
    environment = os.environ | {
        "SUPERSET_CONFIG_PATH": str(tmp_path / "config.py"),
        "SUPERSET_HOME": str(tmp_path),
        "SCARF_ANALYTICS": "false",
        "FLASK_APP": "superset",
    }
    program = CLIENTS / "superset/bin/superset"
    names = ["--username=admin", "--firstname=admin", "--lastname=admin", "--email=admin@example.org"]
    for step in (["db", "upgrade"], ["fab", "create-admin", *names, f"--password={password}"], ["init"]):
        subprocess.run([program, *step], env=environment, check=True)
    with subprocess.Popen(
        [program, "run", "--host=127.0.0.1", f"--port={port}", "--with-threads"], env=environment
    ) as web:
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}", password
        finally:
            web.terminate()


def test_a_dataset_and_a_chart(pair, superset):
    address, password = superset
    with page_at(address) as page:

        def call(path, body=None):
            answer = page.request.fetch(f"/api/v1/{path}", method="POST" if body else "GET", data=body)
            assert answer.ok, answer.text()
            return answer.json()

        page.request.post("/login/", form={"username": "admin", "password": password})
        database = call("database/", {"database_name": "duckseal", "sqlalchemy_uri": pair.ours})["id"]
        tables = call(f"database/{database}/tables/?q=(schema_name:public)")["result"]
        assert sorted(table["value"] for table in tables) == ["Things", "sales"]
        preview = call(
            "sqllab/execute/", {"database_id": database, "schema": "public", "sql": 'SELECT * FROM "Things"'}
        )
        assert len(preview["data"]) == 3
        dataset = call("dataset/", {"database": database, "schema": "public", "table_name": "sales"})["id"]

        chart = {
            "datasource": f"{dataset}__table",
            "viz_type": "echarts_timeseries_bar",
            "x_axis": "day",
            "time_grain_sqla": "P1M",
            "groupby": ["region"],
            "metrics": [{"expressionType": "SQL", "sqlExpression": "SUM(amount)", "label": "total"}],
        }
        saved = {
            "slice_name": "Sales",
            "datasource_id": dataset,
            "datasource_type": "table",
            "params": json.dumps(chart),
        }
        number = call("chart/", saved | {"viz_type": chart["viz_type"]})["id"]
        with page.expect_response("**/api/v1/chart/data*", timeout=90_000) as data:
            page.goto(f"/explore/?slice_id={number}")
        months = data.value.json()["result"][0]["data"]
        page.locator(".chart-container canvas").first.wait_for()
        page.wait_for_timeout(2000)  # The bars grow.
        page.screenshot(path="chart.png")
    assert len(months) == 12
    assert round(sum(value for month in months for name, value in month.items() if name != "day")) == 12_500_250
