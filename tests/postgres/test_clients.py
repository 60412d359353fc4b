"""Python's clients and JDBC, as people use them. Each does the same to duckseal and to a real PostgreSQL."""

import asyncio
import datetime
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import ibis
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest
import sqlalchemy as sa
from pgcli.pgexecute import PGExecute

from tests.harness.options import JDBC_JAR
from tests.harness.postgresql import SALES

PREVIEWS = ['SELECT * FROM "Things" ORDER BY id', "SELECT * FROM sales ORDER BY id LIMIT 5"]


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy_and_pandas(pair, driver):
    def use(url):
        engine = sa.create_engine(url.replace("postgresql:", f"postgresql+{driver}:"), poolclass=sa.NullPool)
        inspector, metadata = sa.inspect(engine), sa.MetaData()
        metadata.reflect(engine, views=True)
        sales = metadata.tables["sales"]
        seen = [sorted(inspector.get_table_names()), inspector.get_schema_names(), inspector.get_view_names()]
        seen += [inspector.has_table(name) for name in ("sales", "nowhere")]
        seen += [repr(column) for name in sorted(metadata.tables) for column in metadata.tables[name].columns]
        seen += [
            inspector.get_indexes("sales"),
            inspector.get_pk_constraint("sales"),
            inspector.get_table_comment("sales"),
        ]
        with engine.connect() as connection:
            wanted = (
                (sales.c.amount > Decimal("5.005"))
                & sales.c.region.in_(["north"])
                & (sales.c.day < datetime.date(2024, 6, 1))
            )
            with connection.begin_nested():
                seen += connection.execute(sa.select(sales).where(wanted).order_by(sales.c.id).limit(3)).all()
            streamed = connection.execution_options(yield_per=1000).execute(sa.select(sales.c.id))
            assert sum(row.id for row in streamed) == sum(range(SALES + 1))
        seen.append(pd.read_sql_table("sales", engine).sort_values("id").head().to_csv())
        query = sa.text("SELECT region, sum(amount) FROM sales WHERE id < :n GROUP BY 1 ORDER BY 1")
        return [*seen, pd.read_sql(query, engine, params={"n": 100}).to_csv()]

    pair.both(use)


@pytest.mark.parametrize("engine", ["connectorx", "adbc"])
def test_polars(pair, engine):
    def use(url):
        frames = [
            pl.read_database_uri(sql, url, engine=engine) for sql in (*PREVIEWS, "SELECT * FROM sales ORDER BY id")
        ]
        return [(frame.schema, frame.height, frame.tail(5).rows()) for frame in frames]

    assert pair.both(use)[-1][1] == SALES


def test_adbc(pair):
    def use(url):
        with adbc.connect(url) as connection, connection.cursor() as cursor:
            objects = connection.adbc_get_objects(catalog_filter="duckseal", db_schema_filter="public").read_all()
            tables = objects.to_pylist()[0]["catalog_db_schemas"][0]["db_schema_tables"]
            seen = [*sorted(tables, key=lambda table: table["table_name"]), connection.adbc_get_table_schema("sales")]
            for sql, values in [
                *((sql, None) for sql in PREVIEWS),
                ("SELECT id FROM sales WHERE id * $1 = $2", [2, 8]),
            ]:
                cursor.execute(sql, values)
                seen.append(cursor.fetch_arrow_table())
            cursor.execute("SELECT * FROM sales")
            assert sum(batch.num_rows for batch in cursor.fetch_record_batch()) == SALES
            cursor.adbc_ingest(
                "wanted", pa.table({"id": range(0, 900_000, 3), "why": ["because"] * 300_000}), temporary=True
            )
            cursor.execute("SELECT count(*) FROM sales JOIN wanted USING (id)")
            return [*seen, cursor.fetchone()]

    assert pair.both(use)[-1] == (SALES // 3,)


def test_asyncpg_with_a_pool(pair):
    async def use(url):
        async with asyncpg.create_pool(url, min_size=2, max_size=2) as pool:
            seen = [await pool.fetch(sql) for sql in PREVIEWS]
            columns = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = $1 ORDER BY 1"
            seen.append(await pool.fetch(columns, "sales"))
            seen.append(await pool.fetch("SELECT id * $1 AS n FROM sales WHERE id = ANY($2) ORDER BY id", 3, [1, 2]))
            seen.append(
                await pool.fetch("SELECT id, $2::text AS t FROM sales WHERE amount = $1", Decimal("5.005"), "x")
            )
            seen.append(
                await pool.fetch("SELECT round(amount * $1, $2) FROM sales WHERE id = 77", Decimal("1.0055"), 4)
            )
            async with pool.acquire() as connection, connection.transaction():
                assert sum([row["id"] async for row in connection.cursor("SELECT id FROM sales", prefetch=999)]) == sum(
                    range(SALES + 1)
                )
                await connection.execute("CREATE TEMP TABLE t (n int, day date)")
                await connection.copy_records_to_table("t", records=[(1, datetime.date(2024, 1, 1))])
                await connection.executemany("INSERT INTO t VALUES ($1, $2)", [(2, None), (3, None)])
                seen.append(await connection.fetch("SELECT * FROM t ORDER BY n"))
            return [[dict(row) for row in rows] for rows in seen]

    pair.both(lambda url: asyncio.run(use(url)))


def test_ibis(pair):
    def use(url):
        backend = ibis.connect(url)
        sales = backend.table("sales")
        recent = sales.filter(sales.day >= since)
        totals = recent.group_by("region", month=recent.sold.truncate("M")).agg(total=recent.amount.sum())
        seen = [sorted(backend.list_tables()), sales.schema(), backend.table("Things").schema()]
        seen.append(totals.order_by("month", "region").limit(5).execute(params={since: "2024-06-01"}).to_csv())
        seen.append(backend.sql("SELECT id, day FROM sales WHERE id = 1").to_pyarrow())
        assert sum(batch.num_rows for batch in sales.to_pyarrow_batches(chunk_size=5000)) == SALES
        backend.disconnect()
        return seen

    since = ibis.param("date")
    pair.both(use)


def test_pgcli(pair, tmp_path):
    def completions(url):
        place = psycopg.conninfo.conninfo_to_dict(url)
        executor = PGExecute(place["dbname"], place["user"], place.get("password"), place["host"], place["port"])
        seen = [executor.search_path()[-1], "duckseal" in executor.databases(), "public" in executor.schemata()]
        for listing in (
            executor.tables,
            executor.table_columns,
            executor.views,
            executor.foreignkeys,
            executor.datatypes,
        ):
            seen.append(sorted(row for row in listing() if row[0] == "public"))
        seen.append([function for function in executor.functions() if function.schema_name == "public"])
        executor.conn.close()
        return seen

    def screen(url):
        command = [Path(sys.executable).with_name("pgcli"), url, "--pgclirc", tmp_path / "config"]
        commands = [part for sql in ("\\dt", "\\d sales", *PREVIEWS) for part in ("-c", sql)]
        return subprocess.run([*command, *commands], capture_output=True, text=True, check=True).stdout

    (tmp_path / "config").write_text("[main]\nkeyring = False\ntiming = False\nlog_level = NONE\n")
    pair.both(completions)
    assert "numeric(10,2)" in pair.both(screen)


@pytest.mark.needs("jdbc")
@pytest.mark.parametrize("zone", ["Pacific/Auckland", "GMT-03:30"])
@pytest.mark.only_in("slow", zone="GMT-03:30")
def test_jdbcs_metadata_and_time_zone(pair, zone):
    def use(url):
        place = psycopg.conninfo.conninfo_to_dict(url)
        java = ["java", f"-Duser.timezone={zone}", "-cp", JDBC_JAR, Path(__file__).with_name("Metadata.java")]
        environment = os.environ | {"PGPASSWORD": place.get("password", "")}
        command = [*java, "jdbc:postgresql://{host}:{port}/{dbname}".format_map(place)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert pair.both(use).count("id=501") == 7


def test_djangos_inspectdb(pair):
    def models(url):
        place = {
            name.removeprefix("db").upper(): value for name, value in psycopg.conninfo.conninfo_to_dict(url).items()
        }
        Path("project.py").write_text(
            f"DATABASES = {{'default': {place | {'ENGINE': 'django.db.backends.postgresql'}}}}"
        )
        command = [sys.executable, "-B", "-m", "django", "inspectdb", "--settings=project", "sales", "Things"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "DecimalField(max_digits=10, decimal_places=2" in pair.both(models)
