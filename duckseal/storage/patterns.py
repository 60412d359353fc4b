"""Globs in a bucket, which can only list all that is below a folder."""

import fnmatch
import re

from duckseal.storage.locations import BucketUrl


def has_wildcard(text: str) -> bool:
    return re.search(r"[*?\[]", text) is not None


def before_wildcards(pattern: BucketUrl) -> BucketUrl:
    return next(url for url in (pattern, *pattern.parents) if not has_wildcard(url.key))


def matches(pattern: BucketUrl, url: BucketUrl) -> bool:
    """`**` stands for any number of folders."""
    parts, reached = url.parts, {0}
    for step in pattern.parts:
        if step == "**":
            reached = set(range(min(reached), len(parts) + 1)) if reached else reached
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatch.fnmatchcase(parts[at], step)}
    return len(parts) in reached
