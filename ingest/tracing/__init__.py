"""Convert a vessel probability map to repaired, smooth centrelines. pipeline.py lists the steps in order.

All coordinates and pixel lengths in this package refer to the frame. Its thresholds were set on training photographs.
"""
