"""From a study to its report: executed notebooks, figures, tables and a static site."""
