"""The weights of the networks. docs/validation/model-card.md describes their training."""
