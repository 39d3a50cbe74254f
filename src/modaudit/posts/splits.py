"""Splits for public data that brings none. They are the same in every study."""

from dataclasses import replace

from modaudit.posts.post import Post, Split, comparable_text, lottery


def cluster_split(cluster: str) -> Split:
    """70% test, 15% development and 15% pool."""
    draw = lottery("split", cluster)
    return "test" if draw < 0.7 else "development" if draw < 0.85 else "pool"


def text_cluster(text: str) -> str:
    return f"text {int(lottery(comparable_text(text)) * 2**48):012x}"


def with_training_posts(test: list[Post], train: list[Post]) -> list[Post]:
    """Half the training texts go to development and half to the pool. Those also under test are dropped."""
    under_test = {post.cluster for post in test}
    return test + [
        replace(post, split="development" if lottery("split", post.cluster) < 0.5 else "pool")
        for post in train
        if post.cluster not in under_test
    ]
