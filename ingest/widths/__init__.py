"""Measure the width of a vessel at each point of its centreline."""
