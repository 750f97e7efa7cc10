"""Convert a vessel graph to labelled trees and measures. This stage never reads a photograph.

The three methods of building and labelling trees are default/, zhao.py and joshi.py. They share topology/.
"""
