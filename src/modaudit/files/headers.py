"""Which row of a table is its header, and which column is which."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from modaudit.files.cells import Row

TITLE_ROWS = 20
# For each column, groups of other names, the surest first. Two names of one group are a tie.
OTHER_NAMES = {
    "id": (
        "post_id case_id comment_id message_id tweet_id item_id content_id",
        "uri uid uuid identifier",
    ),
    "text": (
        "post_text comment_text message_text tweet_text full_text post_content post_body record.text "
        "data.text test_case",
        "content body message tweet post",
        "comment comments posts messages caption prompt sentence",
    ),
    "images": ("image image_path image_paths image_file image_files", "img photo picture"),
    "label": (
        "gold gold_label label_gold true_label ground_truth human_label y_true",
        "labels truth actual is_unsafe is_toxic is_hateful is_violation violation violates_policy",
        "verdict decision human_verdict human_decision reviewer_decision moderator_decision",
    ),
    "categories": ("category policy_category violation_category violation_type",),
    "system": ("model model_name system_name classifier",),
    "prediction": ("pred predicted predicted_label predictions y_pred", "verdict decision"),
}
# These often mean something else, such as a reviewer's remark or the platform's decision.
DOUBTFUL_NAMES = {"comment", "comments", "verdict", "decision"}


@dataclass(frozen=True)
class Header:
    at: int
    """Its position among the rows."""
    names: list[str]
    found: dict[str, list[int]]
    """For each column asked for, the positions that could be it."""

    @property
    def width(self) -> int:
        return max(position for position, name in enumerate(self.names, 1) if name)

    @property
    def own_names(self) -> set[str]:
        return {wanted for wanted in self.found if normalised(wanted) in self.names}


def normalised(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).replace("\ufeff", "").replace("\u200b", "")
    return re.sub(r"[\s_-]+", "_", name.strip().strip('"').casefold())


def header_of(cells: Sequence[str], wanted: Sequence[str], at: int = 0) -> Header:
    names = [normalised(cell) for cell in cells]
    keys = [_key(name) for name in names]
    found = {name: [i for i, each in enumerate(names) if each == normalised(name)] for name in wanted}
    taken = {position for positions in found.values() for position in positions}
    for name in wanted:
        for group in ([name], *map(str.split, OTHER_NAMES.get(name, ()))):
            if not found[name]:
                spellings = set(map(_key, group)) - {""}
                found[name] = [i for i, key in enumerate(keys) if key in spellings and i not in taken]
        taken.update(found[name])
    return Header(at, names, {name: positions for name, positions in found.items() if positions})


def find_header(rows: Sequence[Row], required: Sequence[str], optional: Sequence[str]) -> Header | None:
    """The first row that names the required columns, unless it proves to be a title such as "Comments"."""
    best, fullest = None, 0
    for at, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        header = header_of(cells, [*required, *optional], at)
        size = sum(map(bool, header.names))
        # One known word below a row as full is a value, such as "text" in a column of kinds.
        is_value = len(header.found) == 1 and size <= fullest and not (size == 1 and header.own_names)
        fullest = max(fullest, size)
        if is_value or not size or not set(required) <= header.found.keys():
            continue
        if best is None or _replaces(header, best, required):
            best = header
    return best


def _replaces(later: Header, earlier: Header, required: Sequence[str]) -> bool:
    if len(later.own_names) > len(earlier.found):
        return True
    is_sure = earlier.own_names >= set(required)
    return not is_sure and later.width > earlier.width and len(later.found) >= len(earlier.found)


def _key(name: str) -> str:
    """The same for `Post ID`, `postId` and `post-id (required)`."""
    return re.sub(r"\([^()]*\)$|[\W_]", "", name[:200])
