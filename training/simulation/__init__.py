"""Synthetic phantoms, and simulated degradations and retakes of real photographs."""
