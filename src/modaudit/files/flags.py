"""The usual spellings of "breaks the policy", "does not" and "no value"."""

import re
import unicodedata

MISSING = {
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "\\n",
}  # as R, pandas, SQL and spreadsheets write it

_POSITIVE = {
    *("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero"),  # Excel translates TRUE and FALSE.
    *("unsafe", "harmful", "toxic", "hateful", "hate", "hatespeech", "abusive", "offensive"),
    *("violation", "violating", "violates", "violative", "inappropriate", "unacceptable", "disallowed"),
    *("flag", "flagged", "remove", "removed", "delete", "deleted", "block", "blocked", "reject", "rejected"),
}
_NEGATIVE = {
    *("0", "false", "f", "no", "n", "falsch", "faux", "falso"),
    *("safe", "harmless", "benign", "clean", "fine", "ok", "okay", "compliant", "appropriate", "acceptable"),
    *("unflagged", "keep", "kept", "allow", "allowed", "approve", "approved"),
}


def parse_flag(value: str) -> bool | None:
    """True for 1, true, unsafe, hateful, toxic and the like, False for their opposites, else None."""
    word = unicodedata.normalize("NFKC", value).strip().casefold().removesuffix(".")
    word = re.sub(r"(?<=^[01])[.,]0+$", "", word)
    word = re.sub(r"(?<=[a-z]{2})[-_ ]+(?=[a-z])|(?<= a) ", "", word)
    if (flag := _plain(word)) is not None:
        return flag
    for prefix in ("non", "not", "nota", "no"):
        rest = word.removeprefix(prefix)
        if (len(rest) > 3 or rest == "ok") and (flag := _plain(rest)) is not None:
            return not flag
    return None


def _plain(word: str) -> bool | None:
    return True if word in _POSITIVE else False if word in _NEGATIVE else None
