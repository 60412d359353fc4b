"""PostgreSQL's types by their short names, and the groups of them that productions range over."""

INTEGERS = ("int2", "int4", "int8")
EXACT = (*INTEGERS, "numeric")
FLOATS = ("float4", "float8")
NUMBERS = (*EXACT, *FLOATS)
STRINGS = ("text", "varchar", "bpchar")
MOMENTS = ("date", "timestamp", "timestamptz")
STAMPS = ("timestamp", "timestamptz")
DOCUMENTS = ("json", "jsonb")
ELEMENTS = ("int4", "int8", "text", "numeric", "float8", "bool", "date")
ARRAYS = tuple(f"{element}[]" for element in ELEMENTS)
SCALARS = ("bool", *NUMBERS, *STRINGS, "bytea", "uuid", *MOMENTS, "time", "interval")
ORDERED = (*SCALARS, "jsonb", "int4[]", "text[]", "numeric[]")
ALL = (*SCALARS, *DOCUMENTS, *ARRAYS)

# Equal values of these are written alike, unlike 1.0 and 1.00, 0 and -0, or '1 day' and '24 hours'. So it does not
# matter which of two a query keeps. The last two are families that make a numeric and a float8 so.
EXTREMA = (*INTEGERS, "text", *MOMENTS, "time", "fixed", "signless")
KEYS = (*EXTREMA, "bool", "varchar", "uuid", "bytea", "int4[]", "text[]")
TYPE_OF_FAMILY = {"fixed": "numeric", "signless": "float8"}

OIDS = {
    **{"bool": 16, "bytea": 17, "int8": 20, "int2": 21, "int4": 23, "text": 25, "json": 114, "float4": 700},
    **{"float8": 701, "bpchar": 1042, "varchar": 1043, "date": 1082, "time": 1083, "timestamp": 1114},
    **{"timestamptz": 1184, "interval": 1186, "numeric": 1700, "uuid": 2950, "jsonb": 3802, "name": 19},
    **{"bool[]": 1000, "int4[]": 1007, "text[]": 1009, "int8[]": 1016, "float8[]": 1022, "date[]": 1182},
    **{"numeric[]": 1231, "name[]": 1003, "bpchar[]": 1014, "varchar[]": 1015, "float4[]": 1021},
}
NAMES = {oid: name for name, oid in OIDS.items()}

# What a cast may call a type.
SPELLINGS = {
    "bool": ("bool", "boolean"),
    "int2": ("int2", "smallint"),
    "int4": ("int4", "int", "integer"),
    "int8": ("int8", "bigint"),
    "numeric": ("numeric", "numeric", "decimal"),
    "float4": ("float4", "real", "float(24)"),
    "float8": ("float8", "double precision", "float"),
    "varchar": ("varchar", "varchar(3)", "character varying(8)", "varchar(40)"),
    "bpchar": ("char(1)", "char(4)", "character(8)"),
    "time": ("time", "time without time zone"),
    "timestamp": ("timestamp", "timestamp", "timestamp without time zone"),
    "timestamptz": ("timestamptz", "timestamptz", "timestamp with time zone"),
    "int4[]": ("int4[]", "int[]", "integer[]"),
    "int8[]": ("int8[]", "bigint[]"),
}


def common(first, second):
    """The type that CASE, COALESCE and UNION give to two numbers or two moments."""
    return max(first, second, key=(*NUMBERS, *MOMENTS).index)


def arithmetic(first, second):
    """The type of the sum of two numbers. A float4 stays one only with another."""
    found = common(first, second)
    return "float8" if found == "float4" and first != second else found
