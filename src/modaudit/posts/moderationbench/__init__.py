"""ModerationBench from its authors' files, which docs/moderationbench-files.md describes."""

from modaudit.posts.moderationbench.loading import Loaded, load

__all__ = ["Loaded", "load"]
