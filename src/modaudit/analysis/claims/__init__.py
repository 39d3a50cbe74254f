"""The papers' main claims, each tested by one measure and judged by one rule. `docs/claims.md` has both."""
