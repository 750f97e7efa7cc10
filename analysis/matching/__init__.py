"""Registration of two graphs of one eye, matching of their vessels, and measurement of the change."""
