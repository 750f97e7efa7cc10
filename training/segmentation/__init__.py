"""The parts of the segmentation network's training."""
