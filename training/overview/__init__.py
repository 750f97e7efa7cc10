"""The parts of the overview network's training."""
