"""The decision that opens the report on a user's own study. templates/decision.html puts it into words."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from modaudit.analysis.choice import Choice, choices
from modaudit.analysis.estimator import label_remark
from modaudit.analysis.groups import FEW
from modaudit.analysis.performance import category_recall, is_oversampled
from modaudit.analysis.setups import SETUP
from modaudit.analysis.wording import rounded_up
from modaudit.report.explore.audit import Audit
from modaudit.study import Study


@dataclass(frozen=True, eq=False)
class Recommendation:
    """One sample's choice of a system, with the leader's weakest category and group where there are any."""

    choice: Choice
    category: dict[str, Any] | None = None
    group: Any = None

    is_oversampled = staticmethod(is_oversampled)
    label_remark = staticmethod(label_remark)
    rounded_up = staticmethod(rounded_up)


def answers(study: Study, decisions: pd.DataFrame, development: pd.DataFrame) -> list[Recommendation]:
    """Choose a system on each sample. The `development` scores say which thresholds were fitted."""
    fitted = development.loc[development.fitted.astype(bool), SETUP].drop_duplicates()
    marked = decisions.merge(fitted.assign(threshold_fitted=True), how="left")
    return [_answer(study, each) for each in choices(marked, study.seed)]


def _answer(study: Study, choice: Choice) -> Recommendation:
    rows = choice.decisions
    if not choice.has_labels or study.is_weighted or rows.selected.any():
        return Recommendation(choice)  # The labelled posts, counted once each, do not stand for the rest.
    recalls = [row for row in category_recall(rows, study.seed).to_dict("records") if row["posts"] >= FEW]
    category = None
    if len(recalls) > 1:
        names = {label.code: label.name for label in study.policy(rows.dataset.iloc[0]).violations}
        category = min(recalls, key=lambda row: (row["recall"].estimate, row["category"]))
        category["name"] = names.get(category["category"], category["category"])
    groups = [row for row in Audit(study).groups(rows).itertuples() if row.safe + row.unsafe >= FEW]
    group = max(groups, key=lambda row: ("more" in row.stands_out, row.error_rate.estimate), default=None)
    return Recommendation(choice, category, group)
