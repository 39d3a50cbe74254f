"""Does this model apply this moderation policy, and how sure can we be?"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modaudit.explore.audit import Audit

__all__ = ["Audit"]


def __getattr__(name: str) -> object:
    """`Audit` brings in pandas and SciPy, which the command line must not wait for."""
    if name != "Audit":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from modaudit.explore.audit import Audit

    return Audit
