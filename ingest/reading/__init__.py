"""Find and decode photographs and masks, and resample the field of view to the networks' frame."""
