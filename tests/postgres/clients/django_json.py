"""Prints what Django's JSONField finds in the table `documents`. Takes a URL, the kind of table, and its documents."""

import json
import sys

import django
from django.conf import settings
from django.db import connection, models
from django.db.models.fields.json import KT
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

url, table, documents = sys.argv[1:]
place = {name.removeprefix("db").upper(): value for name, value in conninfo_to_dict(url).items()}
settings.configure(DATABASES={"default": place | {"ENGINE": "django.db.backends.postgresql"}})
django.setup()


class Document(models.Model):
    id = models.IntegerField(primary_key=True)
    data = models.JSONField(null=True)

    class Meta:
        app_label, db_table = "tests", "documents"


if table == "temporary":
    connection.cursor().execute("CREATE TEMP TABLE documents (id int, data jsonb)")
    Document.objects.bulk_create(
        Document(number, text and json.loads(text)) for number, text in enumerate(json.loads(documents))
    )
else:
    # Django decodes the values itself, and has the driver leave only jsonb alone. So it is with PostgreSQL's json too.
    connection.ensure_connection()
    connection.connection.adapters.register_loader("json", TextLoader)

LOOKUPS = {
    "data": {"size": 9, "name": "bob", "owner": None, "tags": []},
    "data__name": "10",
    "data__size": 9,
    "data__size__gt": 9,
    "data__size__in": [10, 100, "9"],
    "data__0": "first",
    "data__1__size": 1,
    "data__$.size": True,
    "data__owner": None,
    "data__owner__isnull": True,
    "data__owner__city__icontains": "köl",
    "data__owner__floors__1__lte": 2,
    "data__name__startswith": "A",
    "data__isnull": True,
    "data__contains": {"owner": {"floors": [2]}},
    "data__tags__contains": "b",
    "data__tags__contained_by": ["a"],
    "data__has_key": "tags",
    "data__owner__has_key": "city",
    "data__has_keys": ["name", "owner"],
    "data__has_any_keys": ["first", "$.size"],
}
rows = Document.objects.order_by("id")
for lookup, value in LOOKUPS.items():
    found = [row.id for row in rows.filter(**{lookup: value})]
    assert 0 < len(found) < len(rows), lookup
    print(lookup, found, [row.id for row in rows.exclude(**{lookup: value})])
print("order", [row.id for row in rows.filter(data__has_key="size").order_by("-data__size")])
print(json.dumps([row.data for row in rows], sort_keys=True))
print(list(rows.values_list("data__name", "data__tags__0", KT("data__owner__city"), KT("data__size"))))
print(list(rows.values("data__owner__city").annotate(n=models.Count("id")).order_by("data__owner__city")))
