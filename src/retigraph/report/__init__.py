"""Render a cohort's statistics as one printable page. Nothing here reads the store."""
