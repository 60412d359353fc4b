"""pgAdmin browses a table, in a real browser."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.harness.browser import is_listening, page_at
from tests.harness.network import free_port
from tests.harness.options import CLIENTS
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.only_in("clients"), pytest.mark.needs("clients")]
# It reaches nothing but the server that it is given, and keeps nothing outside its folder.
TURNED_OFF = """SERVER_MODE UPGRADE_CHECK_ENABLED SHOW_GRAVATAR_IMAGE LLM_ENABLED AUTO_DISCOVER_SERVERS
    USE_OS_SECRET_STORAGE MASTER_PASSWORD_REQUIRED CHECK_SUPPORTED_BROWSER"""


@pytest.fixture
def pgadmin(pair, tmp_path):
    """Its address. It knows the server as "sealed"."""
    port, place = free_port(), conninfo_to_dict(pair.ours)
    settings = dict.fromkeys(TURNED_OFF.split(), False)
    settings |= {"DATA_DIR": str(tmp_path / "pgadmin"), "DEFAULT_SERVER": "127.0.0.1", "DEFAULT_SERVER_PORT": port}
    Path("config.py").write_text("".join(f"{name} = {value!r}\n" for name, value in settings.items()))
    server = {"Name": "sealed", "Group": "Servers", "Host": place["host"], "Port": int(place["port"])}
    server |= {"MaintenanceDB": "duckseal", "Username": place["user"], "ConnectionParameters": {"sslmode": "prefer"}}
    Path("servers.json").write_text(json.dumps({"Servers": {"1": server}}))
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "CONFIG_DISTRO_FILE_PATH": str(tmp_path / "config.py"),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for step in (["setup-db"], ["load-servers", tmp_path / "servers.json"]):
        subprocess.run([CLIENTS / "pgadmin/bin/pgadmin4-cli", *step], env=environment, check=True)
    with subprocess.Popen([CLIENTS / "pgadmin/bin/pgadmin4"], env=environment) as web:
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            web.terminate()


def has_failed(record):
    return record["event"] == "refused" or record.get("outcome") == "error"


def test_it_connects_and_shows_a_tables_rows(pair, pgadmin):
    earlier = len(pair.server.records())
    with page_at(pgadmin) as page:
        failures = []
        page.on("response", lambda answer: answer.status >= 500 and failures.append(answer.url))

        def node(name):
            return page.locator(".file-entry .file-name").get_by_text(name, exact=True)

        try:
            page.goto("/browser/")
            node("Servers").dblclick()
            page.locator(".MuiDialog-root input[type=password]").fill(conninfo_to_dict(pair.ours)["password"])
            page.keyboard.press("Enter")
            node("Databases").wait_for()
            page.wait_for_timeout(3000)  # The dashboard asks for its figures.
            page.screenshot(path="dashboard.png")
            for name, child in (("Databases", "duckseal"), ("duckseal", "Schemas"), ("Schemas", "public")):
                page.wait_for_timeout(1500)  # It opens an only child by itself.
                if not node(child).is_visible():
                    node(name).dblclick()
                node(child).wait_for()
            node("Tables").dblclick()
            node("sales").click(button="right")
            page.get_by_role("menuitem", name="View/Edit Data").hover()
            page.get_by_role("menuitem", name="First 100 Rows").click()
            grid = page.frame_locator("iframe").last
            grid.get_by_text("Total rows: 100").wait_for()
            cells = grid.get_by_role("gridcell").all_inner_texts()
        finally:
            page.screenshot(path="rows.png")
            failures += [record["sql"] for record in pair.server.records()[earlier:] if has_failed(record)]
    assert cells[1:6] == ["1", "south", "0.01", "2024-01-02", "2024-01-01 01:00:00"]
    assert failures == []
