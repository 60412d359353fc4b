"""Writes the first inputs of the fuzz targets into the folder given."""

import struct
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from pyarrow.parquet import encryption

TABLE = "SELECT range % 3 AS a, [range, NULL] AS l, {x: 'v' || range % 2} AS s FROM range(40)"
MATERIAL = (
    '{"keyMaterialType":"PKMT1","internalStorage":true,"masterKeyID":"k","doubleWrapping":true,'
    f'"wrappedDEK":"{"A" * 59}=","keyEncryptionKeyID":"AAAA","wrappedKEK":"{"A" * 59}="}}'
)


def main(corpus: Path) -> None:
    for target in ("reader", "encryptor", "keys", "wire"):
        (corpus / target).mkdir(parents=True, exist_ok=True)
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
        "keys/file": (
            f'version = 1\n[keys]\n"k" = "hex:{"00" * 16}" # note\n[unwrapped]\n"6b/x" = \'base64:{"A" * 22}==\'\n'
        ),
        "keys/material": MATERIAL,
        "keys/external": '{"footerKey":"' + MATERIAL.replace('"', '\\"') + '"}',
        "keys/catalog": f"duckseal catalog 1\n{MATERIAL}\nsealed",
        "keys/write": 'k; pii: a, "b;c"',
        "wire/array": '{1,"a\\"b",NULL}',
        "wire/psql": (
            "SELECT c.oid,\n  n.nspname,\n  c.relname FROM pg_catalog.x "
            "WHERE c.relname OPERATOR(pg_catalog.~) E'^(t\\\\$)$'"
        ),
        "wire/jdbc": "pg_catalog. a.attname,a.atttypid,a.attnotnull relname LIKE $1 AND attname LIKE 'a''b'",
    }
    messages = {
        "wire/startup": struct.pack("!I", 3 << 16) + b"user\0u\0\0",
        "wire/parse": b"s\0SELECT $1\0" + struct.pack("!HI", 1, 23),
        "wire/bind": b"p\0s\0" + struct.pack("!HHHIiHH", 1, 1, 1, 4, 7, 1, 1),
        "wire/numeric": struct.pack("!HhHHHH", 2, 0, 0, 2, 12, 5000),
    }
    for name, content in ({name: text.encode() for name, text in texts.items()} | messages).items():
        (corpus / name).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
