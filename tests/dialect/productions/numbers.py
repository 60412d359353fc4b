"""Arithmetic and mathematical functions."""

from tests.dialect.grammar import LAST_PLACES, OFTEN, RARE, gives, listed
from tests.dialect.sql_types import EXACT, FLOATS, INTEGERS, NUMBERS, arithmetic, common

FAMILIES = {
    "integer": listed("<int2> | <int4> | <int4> | <int8>"),
    "number": listed("<int2> | <int4> | <int4> | <int8> | <numeric> | <numeric> | <float4> | <float8>"),
    # What a function of float8 or numeric takes for a float8.
    "inexact": listed("<int4> | <int8> | <float4> | <float8> | <float8>"),
    # These are of int4.
    "small": listed("0 | 1 | 1 | 2 | 2 | 3 | 4 | 7 | -1 | -2 | <.s> | <.g>"),
    "natural": listed("0 | 1 | 2 | 3 | 5 | 10 | <.g>"),
    "positive": listed("1 | 1 | 2 | 3 | 4 | <.g>"),
    # Of a size that no power or sum overflows.
    "modest": listed("<.f8> | <.f8> | <.f4> | <.i4> | <.s> | <.price>::float8 | 0.5::float8"),
    "fraction": listed("0 | 0.1 | 0.25 | 0.5 | 0.5 | 0.75 | 0.9 | 1"),
    "exponent": listed("2 | 3 | 0 | -1 | 0.5 | 1.5 | 2.0 | <.s>"),
    "fixed": listed("<.price> | <.rate> | <.whole> | round(<numeric>, 2) | CAST(<numeric> AS numeric(36,4))"),
    "signless": listed("<.f8> | <float8> + 0"),
}


def _rounded(type_):
    return "numeric" if type_ == "numeric" else "float8"


PRODUCTIONS = [
    *gives(arithmetic, "<T> $OP <U>", T=NUMBERS, U=NUMBERS, OP="+ | - | *", weight=OFTEN),
    *gives(common, "<T> $OP <U>", T=("int4", "numeric"), U=("int4", "int8", "numeric"), OP="+ | - | *", weight=OFTEN),
    *gives("T", "<T> $OP <T?>", "<T?> $OP <T>", T=NUMBERS, OP="+ | - | *"),
    *gives(arithmetic, "<T> / <U>", T=NUMBERS, U=NUMBERS),
    *gives(arithmetic, "<T> / NULLIF(<U>, 0)", T=NUMBERS, U=(*EXACT, "float8"), weight=OFTEN * 2),
    *gives("T", "<T> / $N", "<T> / $N * $N", T=("int4", "int8", "numeric", "float8"), N="2 | 3 | 4 | 7 | 10 | -2"),
    *gives("numeric", "<T> $OP $N", T=EXACT, OP="* | /", N="2.0 | 100.0 | 0.3 | 1.19 | 1e3"),
    *gives("numeric", "100.0 * <T> / NULLIF(<U>, 0)", "round(<numeric> / <positive>, 2)", T=EXACT, U=EXACT),
    *gives(common, "<T> % NULLIF(<U>, 0)", "mod(<T>, NULLIF(<U>, 0))", T=EXACT, U=EXACT),
    *gives(common, "<T> % <U>", T=EXACT, U=EXACT, weight=RARE),
    *gives("numeric", "div(<T>, NULLIF(<U>, 0))", T=EXACT, U=EXACT),
    *gives("T", "- <T>", "abs(<T>)", T=NUMBERS, weight=2),
    *gives("T", "+ <T>", "@ <T>", T=NUMBERS, weight=RARE),
    *gives(_rounded, "$F(<T>)", T=(*NUMBERS, "numeric"), F="round | trunc | floor | ceil | ceiling | sign", weight=2),
    *gives("numeric", "$F(<T>, <small>)", T=("numeric", "numeric", "int4", "int8"), F="round | trunc", weight=OFTEN),
    *gives("numeric", "round(<T>::numeric, <natural>)", T=FLOATS),
    *gives("int4", "$F(<numeric>)", F="scale | min_scale", weight=RARE),
    *gives("numeric", "trim_scale(<numeric>)", "factorial(<natural>)", weight=RARE),
    *gives("T", "$F(<T>, <T>)", T=("int4", "int8", "numeric"), F="gcd | lcm", weight=RARE * 2),
    *gives(common, "<T> $OP <U>", T=INTEGERS, U=INTEGERS, OP=("&", "|", "#")),
    *gives("T", "<T> $OP <natural>", T=INTEGERS, OP="<< | >>", weight=RARE * 2),
    *gives("T", "~ <T>", T=INTEGERS, weight=RARE),
    *gives("int4", "width_bucket(<T>, $RANGE, <positive>)", T=("numeric", "float8", "int4"), RANGE="0, 100 | 10, -10"),
    *gives(_rounded, "sqrt(abs(<T>))", T=NUMBERS),
    *gives(_rounded, "sqrt(<T>)", T=NUMBERS, weight=RARE),
    *gives("float8", "|/ abs(<inexact>)", "pi()", weight=RARE),
    # PostgreSQL computes these in decimal, so every place counts.
    *gives("numeric", "$F(abs(<numeric>) + 0.5)", F="ln | log | log10", weight=RARE * 2),
    *gives("numeric", "ln(<numeric>)", "log(<positive> + 1, abs(<numeric>) + 1)", "exp(<.s> * 0.7)", weight=RARE),
    *gives("numeric", "<numeric> ^ <natural>", "power(<numeric>, 2)", "power(abs(<.price>) + 1, <exponent>)"),
    *gives("rough", "$F(abs(<inexact>) + 1)", F="ln | log | log10", tolerance=LAST_PLACES),
    *gives("rough", "$F(<inexact>)", F="ln | log | exp | asin | acos", tolerance=LAST_PLACES, weight=RARE),
    *gives("rough", "exp(<modest> / 100)", "atan2(<inexact>, <inexact>)", tolerance=LAST_PLACES),
    *gives("rough", "$F(<modest>)", F="sin | cos | tan | atan | cbrt | degrees | radians", tolerance=LAST_PLACES),
    *gives("rough", "$F(<modest>)", F="cot | tanh | asinh | sind | cosd | atand", tolerance=LAST_PLACES, weight=0.1),
    *gives("rough", "$F(<modest>)", F="tand | cotd | sinh | cosh", tolerance=LAST_PLACES, weight=0.1),
    *gives("rough", "$F(<fraction>)", F="asind | acosd | atanh", tolerance=LAST_PLACES, weight=0.1),
    *gives("rough", "acosh(<inexact>)", "||/ <inexact>", "atan2d(<modest>, 2)", tolerance=LAST_PLACES, weight=0.1),
    *gives("int4", "width_bucket(<T>, ARRAY[-1, 0, 2, 10])", T=("int4", "numeric", "float8"), weight=0.1),
    *gives("numeric", "$F(<T> / NULLIF(<U>, 0), <natural>)", T=("numeric",), U=EXACT, F="round | trunc"),
    *gives("rough", "<inexact> ^ <natural>", "power(<inexact>, <natural>)", tolerance=LAST_PLACES),
    *gives("rough", "pow(<modest>, <exponent>)", "2 ^ <small> ^ 2", "- <.s> ^ 2", tolerance=LAST_PLACES, weight=RARE),
    *gives("rough", "<rough> * <modest>", "abs(<rough>)", weight=RARE),
]
