"""Byte counts as people write them. As in Gramine, a G is 1024 M whether or not an i follows."""

import re

MIB = 1 << 20
GIB = 1 << 30


def parse_size(text: str) -> int | None:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT])(?:i?B)?", text.strip(), re.IGNORECASE)
    return int(float(match[1]) * 1024 ** ("KMGT".index(match[2].upper()) + 1)) if match else None


def format_size(size: float) -> str:
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size >= 1024**power:
            return f"{size / 1024**power:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:.0f} bytes"
