"""The cells that stand for a missing value, and the spaces that stray around any cell."""

import re
from collections.abc import Collection

from dbmine.engines.fragments import Sql, literal, sql

SPACES = " \t\r\n\u00a0\u202f\u3000"

AMONG_TEXT = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "?", "\\N")
"""Few, and exact in their case, since "None", "-" and "Na" are categories as often as not."""
AMONG_VALUES = (
    r"(?i)|n/?a|n\.a\.?|<na>|-?nan|nat|null|none|nil|missing|unknown|\\n|\?+|[-–—]+|\.+"
    r"|#(n/a|div/0!|value!|ref!|name\?|num!|null!)|0000-00-00( 00:00:00)?"
)
"""Among numbers, dates and booleans, nothing else can be meant by these."""

_AMONG_VALUES = re.compile(AMONG_VALUES)
_REGIONS = {"EU", "EMEA", "APAC", "LATAM", "AMER", "APJ"}
_COUNTRIES = """
AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY
BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH EL ER ES ET FI FJ
FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ
IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH
MK ML MM MN MO MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL
PM PN PR PS PT PW PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD
TF TG TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UK UM US UY UZ VA VC VE VG VI VN VU WF WS XK YE YT ZA ZM ZW
""".split()  # noqa: SIM905
"""The two-letter codes of ISO 3166, and those in common use for Britain, Greece and Kosovo."""


def is_marker(cell: str) -> bool:
    return _AMONG_VALUES.fullmatch(cell) is not None


def among_text(values: Collection[str]) -> tuple[str, ...]:
    """The markers for a text column. Among codes of countries or regions, NA is one of them."""
    others = {value for value in values if value not in AMONG_TEXT}
    countries = len(others) > 1 and len(others.intersection(_COUNTRIES)) >= 0.75 * len(others)
    return AMONG_TEXT[1:] if countries or others & _REGIONS else AMONG_TEXT


def trimmed(cell: Sql) -> Sql:
    return sql("trim({cell}, {spaces})", cell=cell, spaces=literal(SPACES))
