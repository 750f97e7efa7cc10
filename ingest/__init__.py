"""Convert a photograph to a `VesselGraph`. This stage does not build trees."""
