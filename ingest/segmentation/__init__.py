"""Segment the vessels, the disc and the cup, locate the fovea, and classify the kind of picture."""
