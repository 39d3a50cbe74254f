"""ModerationBench from its authors' files, which docs/data.md describes."""

from modaudit.inputs.posts.moderationbench.loading import Loaded, load

__all__ = ["Loaded", "load"]
