"""Training of the networks in `retigraph.ingest.models`. This is the only code that imports torch."""
