"""CRAE, CRVE and AVR: selection of the trunks, and their central retinal equivalents."""
