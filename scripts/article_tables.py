"""The committed tables, as the article and the README read them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.claims.definitions import claims
from modaudit.analysis.claims.standard import UNTESTABLE
from modaudit.stats import Estimate

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = (
    ROOT / "figures" / "tables",
    ROOT / "figures" / "reanalysis" / "tables",
    ROOT / "data" / "published",
)
PLANNED, EARLIER, RELEASED = "Our planned runs", "Our earlier runs", "Other studies' models"
NAMES = {
    "hatecheck": "HateCheck",
    "openai-moderation": "OpenAI moderation",
    "toxicchat": "ToxicChat",
    "toxifrench": "ToxiFrench",
    "textclass": "TextClass",
    "incivility": "Incivility",
    "smollm3-3b": "SmolLM3-3B",
    "smollm2-1.7b": "SmolLM2-1.7B",
    "flan-t5-large (summary)": "Flan-T5-large",
}
_COUNTED_AS = {"supported": "for", "not supported": "against", "inconclusive": "unclear"}
_OWN_READINGS = {"supported": "holds", "holds as printed": "holds as printed"}


def table(name: str, **where: object) -> pd.DataFrame:
    """Return the rows of a committed table that have these values. A value with bounds is an `Estimate`."""
    path = next(path for folder in FOLDERS if (path := folder / f"{name}.csv").exists())
    rows = pd.read_csv(path).replace(r"^'", "", regex=True)  # The quote keeps text from being a formula.
    for column in [each.removesuffix("_low") for each in rows if each.endswith("_low")]:
        values = rows[[column, f"{column}_low", f"{column}_high"]].to_numpy(float)
        rows[column] = [Estimate(*each, n=0, method="") for each in values]
    for column, value in where.items():
        rows = rows[rows[column] == value]
    return rows


def row(name: str, **where: object) -> dict[Any, Any]:
    """Return the one row of a committed table that has these values."""
    (only,) = table(name, **where).to_dict("records")
    return only


def display_name(name: str) -> str:
    """Return a model's or a sample's name as the papers would write it."""
    name = name.removesuffix("-short").removesuffix("-whole")
    return NAMES.get(name, name)


def verdicts() -> pd.DataFrame:
    """Return every test of a claim, with the `models` that it is about and the data set's `name`."""
    ours = table("claims")
    ours["models"] = np.where(ours.each_model.str.contains("smollm3-3b"), PLANNED, EARLIER)
    rows = pd.concat([ours, table("large_verdicts").assign(models=RELEASED)], ignore_index=True)
    rows = rows[(rows.verdict != UNTESTABLE) & ~rows.beside]
    return rows.assign(name=rows.data.map(display_name))


def summary() -> pd.DataFrame:
    """Return a row for each claim: its reading on its paper's numbers, and a tally of each kind of test."""
    tests, rows = verdicts(), []
    for key, claim in claims().items():
        readings = {
            _OWN_READINGS.get(each, "unclear") for each in table("published_readings", id=key).verdict
        }
        cells = {
            "id": key,
            "claim": claim.statement,
            "paper": readings.pop() if len(readings) == 1 else "holds in part",
        }
        for models in (PLANNED, EARLIER, RELEASED):
            counts = tests.verdict[(tests.id == key) & (tests.models == models)].value_counts()
            tally = [
                f"{counts[verdict]} {word}" for verdict, word in _COUNTED_AS.items() if verdict in counts
            ]
            cells[models] = ", ".join(tally)
        rows.append(cells)
    return pd.DataFrame(rows)
