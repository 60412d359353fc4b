"""Functions of text and bytea."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed

FAMILIES = {
    "string": listed("<text?> | <text?> | <text> | <text> | <text> | <text> | <varchar> | <bpchar>"),
    "part": listed("<piece> | <piece> | <piece> | <string>"),
    "printable": listed("""<text> | <int4> | <int8> | <numeric> | <float8> | <float4> | <bool> | <date> | <time>
        <timestamp> | <timestamptz> | <interval> | <uuid> | <bpchar>"""),
    "any": listed("<printable> | <printable> | <printable> | <number> | <text> | <array> | <json> | <jsonb> | <bytea>"),
}
TEXTS = {
    "piece": ("", " ", ", ", *listed("a | b | ab | bc | l | o | , | . | @ | ü | é | xy | aa | A | 0")),
    "layout": listed("%s and %s | %2$s, %1$s | %s: %L | %5s/%-5s/ | 100%% %s%s | %L, %L | %1$s %1$s %s"),
}

PRODUCTIONS = [
    *gives("text", "<string> || <string>", weight=OFTEN * 2),
    *gives("text", "<text> || <printable>", "<printable> || <text>", "<piece> || <integer>"),
    *gives("text", "concat(<any>, <any>)", "concat(<text>, ' ', <string>::text, <any>)"),
    *gives("text", "concat_ws(<piece>, <any>, <any>, <text>)"),
    *gives("text", "format(<layout>, <any>, <any>)"),
    *gives("text", "format('%I.%s', COALESCE(<text>, 'x'), <text>)", "concat_ws(',', VARIADIC <text[]>)", weight=RARE),
    *gives(
        "text", "$F(<string>)", F="lower | upper | initcap | reverse | trim | btrim | ltrim | rtrim | md5", weight=2
    ),
    *gives("int4", "$F(<string>)", F="length | char_length | character_length | octet_length | ascii", weight=2),
    *gives("int4", "bit_length(<text>)", weight=RARE),
    *gives("text", "$F(<string>, <part>)", F="btrim | ltrim | rtrim"),
    *gives("text", "trim($SIDE <part> FROM <string>)", "trim($SIDE FROM <string>)", SIDE="BOTH | LEADING | TRAILING"),
    *gives("text", "$F(<string>, <small>)", F="left | right | substr | substring | repeat", weight=2),
    *gives("text", "$F(<string>, <small>, <natural>)", F="substr | substring", weight=2),
    *gives("text", "substring(<string> FROM <small> FOR <natural>)", "substring(<string> FROM <small>)"),
    *gives("text", "substring(<string> FOR <natural>)", "substr(<string>, <small>, <small>)", weight=RARE),
    *gives("text", "overlay(<string> PLACING <part> FROM <positive>$FOR)", FOR=("", " FOR <natural>"), weight=RARE * 2),
    *gives("text", "$F(<string>, <natural>)", "$F(<string>, <small> * 3, <part>)", F="lpad | rpad"),
    *gives("text", "lpad(<integer>::text, 5, '0')"),
    *gives("int4", "position(<part> IN <text>)", "strpos(<string>, <part>)"),
    *gives("text", "$F(<string>, <part>, <part>)", F="replace | translate", weight=2),
    *gives("text", "split_part(<string>, <part>, $N)", N="1 | 2 | 3 | -1 | -2 | <positive>"),
    *gives("bool", "starts_with(<string>, <part>)"),
    *gives("bool", "<text> ^@ <part>", "<text> IS NORMALIZED", weight=RARE / 2),
    *gives("text", "chr($N)", N="65 | 252 | 8364 | 128512 | <.g> + 96", weight=RARE),
    *gives("text", "to_hex(<T>)", T=("int4", "int8")),
    *gives("text", "$F(<string>)", F="quote_ident | quote_literal | quote_nullable", weight=RARE * 2),
    *gives("text", "$F(<printable>)", F="quote_literal | quote_nullable", weight=RARE),
    *gives("text", "normalize(<text>)", '<text> COLLATE "C"', weight=RARE / 2),
    *gives("bytea", "<bytea> || <bytea?>", "substring(<bytea> FROM <small> FOR <natural>)", weight=RARE * 2),
    *gives("bytea", "convert_to(<string>, 'UTF8')", "sha256(<bytea>)", weight=RARE * 2),
    *gives("bytea", "decode(encode(<bytea>, '$F'), '$F')", F="hex | base64 | escape", weight=RARE),
    *gives("bytea", "decode(md5(<text>), 'hex')", "btrim(<bytea>, <bytea>)", weight=RARE / 2),
    *gives("text", "encode(<bytea>, '$F')", F="hex | base64 | escape"),
    *gives("text", "md5(<bytea>)", "convert_from(convert_to(<text>, 'UTF8'), 'UTF8')", weight=RARE),
    *gives("int4", "$F(<bytea>)", F="length | octet_length", weight=RARE * 2),
    *gives("int4", "position(<bytea> IN <bytea>)", "get_byte(<bytea> || 'ab', 1)", weight=RARE),
    *gives("bytea", "$F(<bytea>)", F="sha224 | sha384 | sha512", weight=RARE / 2),
    *gives("bytea", "overlay(<bytea> PLACING <bytea> FROM <positive>)", "ltrim(<bytea>, <bytea>)", weight=RARE / 2),
    *gives("bytea", "set_byte(<bytea> || 'a', 0, <small>)", "set_bit(<bytea> || 'a', <natural>, 1)", weight=RARE / 2),
    *gives("int4", "get_bit(<bytea> || 'ab', <natural>)", weight=RARE / 2),
    *gives("int8", "bit_count(<bytea>)", weight=RARE / 2),
    *gives("text", "convert_from(<bytea>, 'LATIN1')", "ROW(<any>, <string>)::text", weight=RARE / 2),
    *gives("text[]", "parse_ident(<.k> || '.\"A b\"')", weight=RARE / 2),
]
