"""The parts of the width network's training."""
