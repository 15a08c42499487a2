"""What an unquoted YAML scalar means to kubectl, which reads YAML 1.1 as Go's yaml.v2 does."""

import math
import re

from webhook.kube.objects import Json

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_WORDS = dict.fromkeys(("y", "yes", "true", "on"), True) | dict.fromkeys(("n", "no", "false", "off"), False)
_BOOLEANS = {spelling: truth for word, truth in _WORDS.items() for spelling in (word, word.title(), word.upper())}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{0,22}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(text: str) -> Json:
    """Return the null, boolean, number or text that an unquoted scalar stands for."""
    if text in NULLS:
        return None
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits) and -(2**63) <= int(digits, 0) < 2**64:
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # kubectl sends 2.0 as 2.
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text
