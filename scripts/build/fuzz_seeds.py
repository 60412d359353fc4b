"""Writes the first inputs of the fuzz targets into the folder given."""

import struct
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from pyarrow.parquet import encryption

from duckseal.storage.gateway import protocol

TABLE = "SELECT range % 3 AS a, [range, NULL] AS l, {x: 'v' || range % 2} AS s FROM range(40)"
MATERIAL = (
    '{"keyMaterialType":"PKMT1","internalStorage":true,"masterKeyID":"k","doubleWrapping":true,'
    f'"wrappedDEK":"{"A" * 59}=","keyEncryptionKeyID":"AAAA","wrappedKEK":"{"A" * 59}="}}'
)


def main(corpus: Path) -> None:
    for target in ("reader", "encryptor", "keys", "wire", "rewriter", "regex", "gateway", "guest"):
        (corpus / target).mkdir(parents=True, exist_ok=True)
    (corpus / "guest/table").write_text("stores a.blocks 5000000 0:4 1:7 \nstores b-1.store 10 0:5 \n")
    offer = bytes(28) + b"duckdb".ljust(208, b"\0") + bytes.fromhex("63825363 350102 36040a000202 1a0205b4 00 ff")
    (corpus / "guest/offer").write_bytes(struct.pack("!B8xB12xH4x", 0x45, 17, 68) + offer)
    table = duckdb.execute(TABLE).to_arrow_table()
    for target in ("reader", "encryptor"):
        duckdb.execute(f"COPY ({TABLE}) TO ? (FORMAT parquet)", [str(corpus / target / "duckdb")]).fetchall()
        for codec in ("none", "snappy", "zstd"):
            for version in ("1.0", "2.0"):
                layout = {"data_page_size": 64, "write_batch_size": 10, "write_page_index": True, "store_schema": False}
                pq.write_table(
                    table,
                    corpus / target / f"{codec}-{version}",
                    compression=codec,
                    data_page_version=version,
                    **layout,
                )
    for algorithm in ("AES_GCM_V1", "AES_GCM_CTR_V1"):
        properties = encryption.create_encryption_properties(
            b"0123456789abcdef", encryption_algorithm=algorithm, plaintext_footer=True
        )
        pq.write_table(table, corpus / "reader" / algorithm, encryption_properties=properties)
    texts = {
        "keys/file": f'version = 1\n[keys]\n"k" = "hex:{"00" * 16}" # note\nr="aws:k"\n[vault]\nmount = \'transit\'\n',
        "keys/packed": "\0duckseal keys 1\n"
        + f"\1\0\0\0\1k\0\0\0\0\0\0\0\x10{'a' * 16}\2\0\0\0\1v\0\0\0\1x\0\0\0\x10{'b' * 16}",
        "keys/material": MATERIAL,
        "keys/external": '{"footerKey":"' + MATERIAL.replace('"', '\\"') + '"}',
        "keys/catalog": f"duckseal catalog 1\n{MATERIAL}\nsealed",
        "keys/write": 'k; pii: a, "b;c"',
        "wire/array": '{1,"a\\"b",NULL}',
        "wire/csv": 'a,"b""\r\n"\r\n,\\N\n',
        "wire/moment": "0044-03-15 10:00:00.5+01 BC",
        "wire/template": "-12345.678      FM9,990.00MI",
        "wire/options": r"-c TimeZone=<+05>-05 --statement-timeout=1.5s -c DateStyle=ISO,\ DMY",
        "rewriter/names": (
            'SELECT count(*), c.oid::pg_catalog.oid, CAST(x AS "char") FROM duckseal.pg_catalog.pg_class c '
            "WHERE c.relname OPERATOR(pg_catalog.~) E'^(t\\\\$)$' COLLATE pg_catalog.default /* a /* b */ */"
        ),
        "rewriter/constants": (
            "PREPARE p(int, numeric) AS SELECT $1::numeric, '{1.5,NULL}'::numeric[], $q$\\x00$q$::bytea "
            "WHERE a = ANY('{b}') AND polroles = '{0}' AND t.c @> '{1}' AND d LIKE 'a\\_' || $2 -- c"
        ),
        "rewriter/query": (
            "SELECT DISTINCT ON (k) *, t::text, avg(a / 2) FILTER (WHERE (a, b) IN (SELECT 1, 2)) OVER w "
            "FROM (t JOIN u USING (k)) LEFT JOIN LATERAL generate_series(1, a) g(n) USING (n) TABLESAMPLE SYSTEM (1) "
            "WHERE extract(year FROM d) = 1 AND EXISTS (SELECT 1 x FROM v, (SELECT y) z UNION VALUES ('1')) "
            "GROUP BY ROLLUP (k) WINDOW w AS (ORDER BY CASE a WHEN 1 THEN b[1:2] END RANGE 1 PRECEDING) ORDER BY k"
        ),
        "rewriter/copy": "COPY t (a) FROM STDIN WITH (FORMAT csv, FORCE_NULL (a), DELIMITER ';', HEADER match)",
        "rewriter/set": "SET LOCAL TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE",
        "rewriter/declare": "DECLARE c BINARY NO SCROLL CURSOR WITH HOLD FOR SELECT current_setting('a.b')",
        "rewriter/fetch": "FETCH ABSOLUTE 10 FROM c",
        "regex/groups": "^(a|ab)(c|bcd)*?(d{1,3})(?:-(\\w+))+$\nabcdd-x-é",
        "regex/references": "(?in)\\m(\\w+)(?: \\1)+\\M(?<!x)(?=[^[:digit:]a-c]|$)\nSo so SO.\nb b",
        "regex/similar": '%#"[0-9]+#"(_|x)%\nab12cd',
        "gateway/ticket": '{"version": 1, "port": 1, "pass": "p", "seconds": 30, "roots": ["gateway://data"]}',
    }
    replies = [(b"o", struct.pack("<QQ", 4, 1) + b"PARE"), (b"l", b"a\0b\0"), (b"\3", b"abc")]
    messages = {
        "gateway/replies": b"".join(
            asked + protocol.header(protocol.Status.DONE, number, len(body)) + body + protocol.ending(number)
            for number, (asked, body) in enumerate(replies, 1)
        ),
        "wire/startup": struct.pack("!I", 3 << 16) + b"user\0u\0\0",
        "wire/parse": b"s\0SELECT $1\0" + struct.pack("!HI", 1, 23),
        "wire/bind": b"p\0s\0" + struct.pack("!HHHIiHH", 1, 1, 1, 4, 7, 1, 1),
        "wire/numeric": struct.pack("!HhHHHH", 2, 0, 0, 2, 12, 5000),
    }
    for name, content in ({name: text.encode() for name, text in texts.items()} | messages).items():
        (corpus / name).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
