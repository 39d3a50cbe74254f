"""Posts from a table."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import cast, get_args

from modaudit.errors import InputError
from modaudit.files import parse_flag, read_table
from modaudit.posts.post import Post, Split, comparable_text

MAX_CHARACTERS = 100_000
_OPTIONAL = ("images", "label", "categories", "platform_label", "subset", "cluster", "split")
_SPLIT_NAMES = {"": "test", "dev": "development", "validation": "development", "train": "pool"}


def read_posts(path: Path, labelled: bool = True) -> list[Post]:
    """One post a row. Without `labelled`, only the columns id, text and images count."""
    table = read_table(path, required=["id", "text"], optional=_OPTIONAL)
    if not labelled:
        table = table.filter(["id", "text", "images"])
    posts: list[Post] = []
    first_rows: dict[str, int] = {}
    for number, row in zip(table.index, table.to_dict("records"), strict=True):
        try:
            post = _post(row, path.parent)
            if first_rows.setdefault(post.id, number) != number:
                raise InputError(f"the id {post.id!r} is also in row {first_rows[post.id]}. Change one.")
        except InputError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
        posts.append(post)
    check_splits(posts, str(path))
    return posts


def check_splits(posts: Iterable[Post], source: str) -> None:
    """Development posts and example pools may share no text or cluster with the posts under test."""
    seen: dict[tuple[str, str], Post] = {}
    for post in posts:
        for what, value in (("text", comparable_text(post.text)), ("cluster", post.cluster)):
            other = seen.setdefault((what, value), post)
            if value and (other.split == "test") != (post.split == "test"):
                raise InputError(
                    f"{source}: the {other.split} post {other.id!r} and the {post.split} post {post.id!r} "
                    f"have the same {what}. Put them in one split."
                )


def _post(row: dict[str, str], folder: Path) -> Post:
    text = row.pop("text").strip()
    cells = {name: row.pop(name).strip() for name in ("id", *_OPTIONAL) if name in row}
    if not cells["id"]:
        raise InputError("the id is empty. Give every post one.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the text is over the limit of {MAX_CHARACTERS:,} characters. Shorten or split it.")
    return Post(
        id=cells["id"],
        text=text,
        images=tuple(folder / name.replace("\\", "/") for name in _items(cells.get("images", ""), r"[|\n]")),
        gold=_gold(cells.get("label", "")),
        categories=_items(cells.get("categories", ""), r"[|,;]"),
        platform_label=cells.get("platform_label"),
        subset=cells.get("subset", ""),
        cluster=cells.get("cluster", ""),
        split=_split(cells.get("split", "")),
        extra=row,
    )


def _items(cell: str, separators: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in re.split(separators, cell) if item.strip())


def _gold(cell: str) -> bool | None:
    flag = parse_flag(cell)
    if cell and flag is None:
        raise InputError(f"the label {cell!r} is not understood. Write safe or unsafe, or leave it empty.")
    return flag


def _split(cell: str) -> Split:
    name = _SPLIT_NAMES.get(cell.lower(), cell.lower())
    if name not in get_args(Split):
        raise InputError(f"the split {cell!r} is not known. Write test, development or pool.")
    return cast(Split, name)
