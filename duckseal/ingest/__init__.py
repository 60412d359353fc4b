"""Commands that write rows: from sources, by a plan, through the writer, and read back before the commit."""
