"""Text files and workbooks as typed tables. What could be read in two ways is refused, or stays text."""
