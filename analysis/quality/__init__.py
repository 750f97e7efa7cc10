"""The quality gate: one table of rules that reject a photograph or null some of its measures."""
