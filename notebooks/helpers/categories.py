"""Precision and recall for each category: does a system name the categories that people gave?"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.performance import cells, labelled, sampling
from modaudit.files.decisions import CATEGORY_COLUMNS, UNSAFE, from_cell
from modaudit.files.values import listed
from modaudit.inputs.posts.labels import name_key
from modaudit.stats import metric_interval


def by_category(
    decisions: pd.DataFrame, seed: int, codes: Mapping[str, Collection[str]] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each setup and gold category, and remarks on all that has no row.

    A hit is a post that has the category and for which the system names it. Safe posts have no category,
    and unsafe posts that give none are left out. Thresholds are taken as given.
    `codes` are those of each data set's policy. A system that uses the policy could name any of them.
    """
    table: list[dict[str, Any]] = []
    remarks: dict[tuple[str, str], list[str]] = {}
    known = labelled(decisions)
    known = known.assign(categories=known.categories.fillna("").where(known.gold, ""))
    if not (known.categories != "").any():
        return pd.DataFrame(), ["No unsafe post names its category."]
    for start, sample in cells(known, ["sample"]):
        if not (names := sorted({name for cell in sample.categories for name in cell.split("|")} - {""})):
            remarks[start["sample"], "no unsafe post names its category"] = []
            continue
        if (is_open := sample.gold & (sample.categories == "")).any():
            count = sample.id[is_open].nunique()
            remarks[start["sample"], f"unsafe posts without a category are left out: {count:,}"] = []
        for key, rows in cells(sample[~is_open]):
            found, lacking = _setup(rows, names, codes[rows.dataset.iloc[0]] if codes else (), seed)
            table += [key | row for row in found]
            for remark in lacking:
                remarks.setdefault((key["sample"], remark), []).append(f"{key['system']}, {key['condition']}")
    return pd.DataFrame(table), [
        f"On {sample}, {remark}." + f" That holds for {'; '.join(setups)}." * bool(setups)
        for (sample, remark), setups in remarks.items()
    ]


def _setup(
    rows: pd.DataFrame, names: list[str], codes: Collection[str], seed: int
) -> tuple[list[dict[str, Any]], list[str]]:
    rows = rows.assign(**{name: None for name in CATEGORY_COLUMNS if name not in rows})
    said, scored = list(_named(rows)), {name for cell in rows.category_scores for name in from_cell(cell)}
    counts = Counter(name for each in said for name in each)
    used = {*scored, *counts} - {UNSAFE}
    reads_policy = rows.method.iloc[0] == "instructions" if codes else False
    could_name = codes if reads_policy or (used and not scored and used <= {*codes}) else ()
    offered = {name: name_key(name) for name in sorted({*used, *could_name} - {UNSAFE})}
    if not offered:
        return [], ["no category is named"]
    gold_keys, remarks = set(map(name_key, names)), []
    if strange := [name for name, key in offered.items() if name in used and key not in gold_keys]:
        remarks.append(f"these names match no gold category, and have no row: {listed(strange, 20)}")
    # A system with scores shows what it can name. One with labels alone may just have missed a category.
    is_listed = bool(scored - {UNSAFE}) or gold_keys.isdisjoint(offered.values())
    if absent := [name for name in names if is_listed and name_key(name) not in offered.values()]:
        remarks.append(f"these gold categories are not the system's, and have no row: {listed(absent, 20)}")
    table, gold_sets = [], [set(cell.split("|")) for cell in rows.categories]
    for name in {name_key(name): name for name in names if name not in absent}.values():
        same = {each for each in (*names, *offered) if name_key(each) == name_key(name)}
        gold, named = (np.array([bool(same & each) for each in sets]) for sets in (gold_sets, said))
        row: dict[str, Any] = {"category": name, "from": "scores" if same & scored else "labels"}
        row |= {"posts": int(gold.sum()), "named": int(named.sum()), "hits": int((gold & named).sum())}
        for metric in ("precision", "recall"):
            row[metric] = metric_interval(metric, gold, named, **sampling(rows, seed))
        table.append(row)
    return table, remarks


def _named(rows: pd.DataFrame) -> Iterator[set[str]]:
    """For a flagged post: its label, and every category whose score is above its threshold."""
    for row in rows[["flagged", "label", "threshold", *CATEGORY_COLUMNS]].to_dict("records"):
        scores, cuts = (from_cell(row[name]) for name in CATEGORY_COLUMNS)
        passed = {name for name, score in scores.items() if score > cuts.get(name, row["threshold"])}
        yield passed | set(row["label"].split("|")) if row["flagged"] else set()
