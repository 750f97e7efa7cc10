"""The measures of labelled trees, with one module for each family of measures."""
