"""Junction subgraphs, dominant sets and rooted trees: the structures that all three methods share."""
