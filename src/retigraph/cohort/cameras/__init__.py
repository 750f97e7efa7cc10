"""Identify cameras, estimate their scales, and convert pixels to microns. Nothing here reads or writes a store."""
