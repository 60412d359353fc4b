"""to_char, to_date, to_timestamp and to_number."""

from tests.dialect.grammar import OFTEN, RARE, gives, listed

TEXTS = {
    "calendar": listed("""YYYY-MM-DD | YYYY-MM | YYYY | DD/MM/YYYY | MM/DD/YY | YYYYMMDD | Mon YYYY | Month | FMMonth
        FMMonth FMDD, YYYY | Day | FMDay | Dy, DD Mon YYYY | DY MON | day month | YYYY-"Q"Q | IYYY-IW | IYYY-"W"IW-ID
        WW W D DDD | YYYY-MM-DD HH24:MI:SS | YYYY-MM-DD"T"HH24:MI:SS.MS | HH12:MI AM | FMHH12:MI pm | HH24:MI:SS.US
        HH:MI:SS | yyyy-mm-dd hh24:mi | DDth | FMDDTH "of" FMMonth | HH24 | YYYY-MM-DD HH24:MI TZ | HH24:MI OF"""),
    "almanac": listed("""CC | J | RM | Y,YYY | YYY Y | YYYY BC | YYYY a.d. | SSSS | IDDD | TZH:TZM | FF3 | FF1 FF6 | tz
        TMMonth TMDay | HH12 P.M. | IY I | FMYYYY-FMMM-FMDD | FMMM/DD"""),
    "duration": listed('HH24:MI:SS | HH24:MI | DD HH24:MI:SS | YYYY-MM-DD | MI:SS.MS | HH12 | FMDD "days" | SSSS'),
    "picture": listed("""999 | 9999999 | 000 | 00000 | FM999 | FM00000 | 999.99 | 990.99 | FM999.99 | FM990.00 | 0.999
        9,999,999.99 | FM9,999,990.00 | 999G999D99 | FM999G999 | S9999 | 9999S | 9999MI | 9999PR | $9999.99 | 999%
        FM999990.0"""),
    "ornament": listed('SG999 | PL999 | MI999 | L9999 | RN | FMRN | 999th | 99V99 | 9.99EEEE | "n=" 999 | .99 | 9 9 9'),
}
WRITTEN_DATES = r"""'2024-02-29', 'YYYY-MM-DD' | '05 Dec 2000', 'DD Mon YYYY' | '20240131', 'YYYYMMDD' | '2024', 'YYYY'
    '1/2/2024', 'MM/DD/YYYY' | '31.12.69', 'DD.MM.YY' | '01/02/70', 'DD/MM/YY' | '2024-03', 'YYYY-MM'
    'March 5, 2024', 'Month DD, YYYY' | '2024/3/5', 'YYYY-MM-DD' | '2024 060', 'YYYY DDD' | '2021-53-5', 'IYYY-IW-ID'
    '2023-02-29', 'YYYY-MM-DD' | '  2024-01-05', 'YYYY-MM-DD' | '5th JAN 2024', 'DDth MON YYYY' | '2460000', 'J'
    '2024-01-05 10:20', 'YYYY-MM-DD' | '0044-03-15 BC', 'YYYY-MM-DD BC' | '2024-13-01', 'YYYY-MM-DD'"""
WRITTEN_TIMES = """'2024-03-10 02:30', 'YYYY-MM-DD HH24:MI' | '2024-11-03 01:30:15', 'YYYY-MM-DD HH24:MI:SS'
    '01/02/2024 12:05 AM', 'MM/DD/YYYY HH12:MI AM' | '2024-01-01 3:04 pm', 'YYYY-MM-DD HH:MI am'
    '2024-01-01 10:20:30.5', 'YYYY-MM-DD HH24:MI:SS.MS' | '2024-01-01T10:20:30.000123', 'YYYY-MM-DD"T"HH24:MI:SS.US'
    '2024-07-01 12:00 +05:30', 'YYYY-MM-DD HH24:MI TZH:TZM' | '20240229235959', 'YYYYMMDDHH24MISS'
    '2024-01-01', 'YYYY-MM-DD HH24:MI:SS' | '2024-01-01 15:00', 'YYYY-MM-DD HH:MI'"""
WRITTEN_NUMBERS = """'12,454.8-', '99G999D9S' | '1,234.56', '9,999.99' | '$1,234.50', 'L9,999.99' | '42', '999'
    '-42', 'S99' | '0012', '0000' | '12.345', '99.9' | '12345', '999' | ' 7', '99' | '<5>', '9PR' | '1.5', 'FM9D99'
    '50%', '99%' | 'abc', '999' | '-1234.5', '99999.99'"""
DAYS = "YYYY-MM-DD | DD/MM/YYYY | YYYYMMDD | DD Mon YYYY | FMMonth FMDD, YYYY | MM/DD/YY | YYYY-MM | IYYY-IW-ID"
INSTANTS = "YYYY-MM-DD HH24:MI:SS | YYYY-MM-DD HH24:MI:SS.US | DD.MM.YYYY HH12:MI AM | YYYYMMDDHH24MISS"

PRODUCTIONS = [
    *gives("text", "to_char(<moment>, <calendar>)", weight=OFTEN * 4),
    *gives("text", "to_char(<moment>, <almanac>)", "to_char(<interval>, <duration>)"),
    *gives("text", "to_char(<time>, 'HH24:MI:SS')", weight=RARE * 2),
    *gives("text", "to_char(<number>, <picture>)", weight=OFTEN * 2),
    *gives("text", "to_char(<T>, <ornament>)", T=("int4", "numeric"), weight=RARE * 3),
    *gives("date", "to_date($TEXT)", TEXT=WRITTEN_DATES),
    *gives("date", "to_date(to_char(<moment>, '$P'), '$P')", P=DAYS, weight=0.5),
    *gives("timestamptz", "to_timestamp($TEXT)", TEXT=f"{WRITTEN_TIMES}\n{WRITTEN_DATES}"),
    *gives("timestamptz", "to_timestamp(to_char(<moment>, '$P'), '$P')", P=INSTANTS, weight=0.5),
    *gives("numeric", "to_number($TEXT)", TEXT=WRITTEN_NUMBERS, weight=0.5),
    *gives("numeric", "to_number(to_char(<.price>, '$P'), '$P')", P="9999.99 | S9G999D99 | FM0000.0", weight=RARE),
    *gives("numeric", "to_number(<.digits>, '99999')", weight=RARE),
]
