"""A post, and seeded samples and splits of posts."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from modaudit.errors import InputError

Split = Literal["test", "development", "pool"]


@dataclass(frozen=True, slots=True)
class Post:
    """What is moderated, and what is known of it. docs/files.md describes the columns that fill it."""

    id: str
    text: str
    images: tuple[Path, ...] = ()
    gold: bool | None = None
    """Whether the reference labels call it unsafe."""
    categories: tuple[str, ...] = ()
    """The codes of the labels that it breaks, the main one first."""
    platform_label: str | None = None
    """The platform's codes for it, as typed; None if not known. `labels.platform_labels` reads them."""
    subset: str = ""
    cluster: str = ""
    """Posts that are not independent share one. Empty for a post that stands alone."""
    split: Split = "test"
    extra: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The data set's other columns."""
    renamed: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Our name for each column that its file calls otherwise."""
    undecided: bool = False
    """Whether it has no gold label because its labeller was unsure."""

    def recoded(self, codes: Mapping[str, str]) -> "Post":
        """This post with each category that `codes` lists under its new code."""
        return replace(self, categories=tuple(dict.fromkeys(codes.get(old, old) for old in self.categories)))


def seeded_hash(*values: object) -> float:
    """A number in [0, 1) that depends on the values alone: not on order of rows, machine or library."""
    return int.from_bytes(hashlib.sha256(json.dumps(values).encode()).digest()[:6]) / 2**48


def sample(posts: Iterable[Post], size: int | None, seed: int) -> list[Post]:
    """Up to `size` posts from each subset. With the same seed, a larger sample contains a smaller one."""
    subsets = defaultdict(list)
    for post in posts:
        subsets[post.subset].append(post)
    return [
        post
        for members in subsets.values()
        for post in sorted(members, key=lambda post: seeded_hash(seed, post.id))[:size]
    ]


def comparable_text(text: str) -> str:
    """The text without case or spacing, by which copies of a post are recognised."""
    return " ".join(text.casefold().split())


def links(post: Post) -> list[tuple[str, str]]:
    """The post's text and cluster, where it has them. Posts that share either must share a split."""
    return [
        (what, value)
        for what, value in (("text", comparable_text(post.text)), ("cluster", post.cluster))
        if value
    ]


def fingerprint(posts: Iterable[Post]) -> str:
    """A digest of ids, texts and labels, whatever their order."""
    rows = sorted((post.id, " ".join(post.text.split()), post.gold, post.categories) for post in posts)
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


def posts_frame(posts: Sequence[Post]) -> pd.DataFrame:
    """What analyses need to know of each post. It leaves out the text, so it is safe to publish."""
    return pd.DataFrame(
        {
            "id": pd.array([post.id for post in posts], dtype="str"),
            "subset": [post.subset for post in posts],
            "cluster": [post.cluster or f"post {post.id}" for post in posts],
            "gold": pd.array([post.gold for post in posts], dtype="boolean"),
            "undecided": pd.array([post.undecided for post in posts], dtype="bool"),
            "categories": ["|".join(post.categories) for post in posts],
            "characters": pd.array([len(post.text) for post in posts], dtype="int64"),
            "images": pd.array([len(post.images) for post in posts], dtype="int64"),
        }
    )


class Shares(BaseModel):
    """How much of the labelled posts is kept out of the test, and for what."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    development: float = Field(0, ge=0)
    pool: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _leave_test_posts(self) -> "Shares":
        if self.development + self.pool >= 1:
            raise ValueError("the shares leave no test posts: give fractions that add up to less than 1")
        return self


def set_aside(posts: Sequence[Post], shares: Shares, seed: int) -> list[Post]:
    """The posts, with the `shares` of each label in each subset moved to development and to the pool.

    Posts that share a text or a cluster move together, and stay under test if any of them is unlabelled.
    """
    if any(post.split != "test" for post in posts):
        raise InputError("its posts have splits already. Remove `set_aside`, or the column split.")
    strata = defaultdict(list)
    # By text, since ids may be row numbers, and sorting a sheet must not change its splits.
    draws = {post.id: seeded_hash("set aside", seed, comparable_text(post.text) or post.id) for post in posts}
    for group in _groups(sorted(posts, key=lambda post: draws[post.id])):
        if all(post.gold is not None for post in group):
            strata[min((post.subset, post.gold) for post in group)].append(group)
    splits: dict[str, Any] = {}
    for groups in strata.values():
        total = sum(map(len, groups))
        wanted = {split: round(share * total) for split, share in shares}
        for group in groups[1:]:  # However the shares round, one group is left to test.
            if fitting := [split for split, left in wanted.items() if left >= len(group)]:
                wanted[fitting[0]] -= len(group)
                splits |= {post.id: fitting[0] for post in group}
    return [replace(post, split=splits[post.id]) if post.id in splits else post for post in posts]


def _groups(posts: Sequence[Post]) -> list[list[Post]]:
    """Posts that are linked, however indirectly, by a text or a cluster."""
    from scipy.cluster.hierarchy import DisjointSet

    linked = DisjointSet(post.id for post in posts)
    first: dict[tuple[str, str], str] = {}
    for post in posts:
        for link in links(post):
            linked.merge(post.id, first.setdefault(link, post.id))
    groups = defaultdict(list)
    for post in posts:
        groups[linked[post.id]].append(post)
    return list(groups.values())


def sample_of_tests(posts: Sequence[Post], size: int, seed: int, keep_unsafe: bool = False) -> list[Post]:
    """The posts with only `size` of the test split: each label's share (DECO 4.1), or all unsafe ones."""
    tested = [post for post in posts if post.split == "test"]
    if not keep_unsafe:
        stratum = attrgetter("subset", "gold")
        places, sizes = turns(_shuffled(tested, seed), stratum), Counter(map(stratum, tested))
        # Sainte-Laguë's rule: unlike rounding each share, it never takes a post back as `size` grows.
        tested.sort(key=lambda post: ((places[post.id] + 0.5) / sizes[stratum(post)], post.id))
    elif any(post.gold is None for post in tested):
        raise InputError(
            "`keep_unsafe` needs a gold label for every test post. Label the rest, or remove it."
        )
    elif sum(post.gold is True for post in tested) < size:
        tested.sort(key=lambda post: (not post.gold, seeded_hash(seed, post.id)))
    else:
        raise InputError(f"the unsafe posts leave no room for safe posts. Raise `sample` above {size:,}.")
    kept = {post.id for post in tested[:size]}
    return [post for post in posts if post.split != "test" or post.id in kept]


def evenly(posts: Sequence[Post], stratum: Callable[[Post], Hashable], size: int, seed: int) -> list[Post]:
    """A seeded sample of `size` posts, with as many from each stratum as from any other until it runs out."""
    places = turns(_shuffled(posts, seed), stratum)
    return sorted(posts, key=lambda post: (places[post.id], post.id))[:size]


def turns(posts: Iterable[Post], stratum: Callable[[Post], Hashable]) -> dict[str, int]:
    """For each post's id, how many of its stratum come before it."""
    counters: dict[Hashable, Iterator[int]] = defaultdict(count)
    return {post.id: next(counters[stratum(post)]) for post in posts}


def _shuffled(posts: Iterable[Post], seed: int) -> list[Post]:
    return sorted(posts, key=lambda post: seeded_hash("strata", seed, post.id))
