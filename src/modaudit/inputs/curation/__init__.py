"""Building a benchmark as ModerationBench did (section 3, appendices A and B). See docs/data.md."""
