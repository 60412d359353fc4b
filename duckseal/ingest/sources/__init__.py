"""What `duckseal encrypt` reads, as parts that know their types and rows."""
