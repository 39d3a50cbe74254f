"""DECO: factors, the criteria that are built from them, and labels for each criterion."""
