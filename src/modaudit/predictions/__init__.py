"""Statistics for a file of predictions made anywhere: what `modaudit score` and `modaudit agree` print."""
