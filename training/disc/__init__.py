"""The parts of the disc and cup network's training."""
