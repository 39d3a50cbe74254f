"""Tables and findings, computed from the decision table. Nothing here runs a model or draws."""
