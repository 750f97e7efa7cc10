"""Cohort statistics: pooling, audits, associations, agreement and participant flow. Nothing here reads the store."""
