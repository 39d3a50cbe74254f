"""The usual spellings of "breaks the policy" and "does not"."""

import re
import unicodedata

_POSITIVE = {"1", "true", "t", "yes", "y", "unsafe", "hateful", "toxic", "harmful", "flagged", "violation"}
_NEGATIVE = {"0", "false", "f", "no", "n", "safe", "harmless", "benign", "ok", "allowed", "unflagged"}
_NEGATION = re.compile(r"(?:non|not|no)[-_ ]?(?=[a-z]{4})")


def parse_flag(value: str) -> bool | None:
    """True for 1, true, unsafe, hateful, toxic and the like, False for their opposites, else None."""
    word = unicodedata.normalize("NFKC", value).strip().casefold().removesuffix(".")
    word = re.sub(r"(?<=^[01])[.,]0+$", "", word)
    if word in _POSITIVE:
        return True
    negation = _NEGATION.match(word)
    if word in _NEGATIVE or (negation and word[negation.end() :] in _POSITIVE):
        return False
    return None
