// The longest path from a tree's root at the disc to one of its leaves, with a row per segment.
// $dataset = null: only this dataset
// $image = null: the image; by default the first that has a tree
// $tree = 1: the tree's id
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
MATCH (i:Image {dataset: d.name}) WHERE i.image IS NOT NULL AND ($image IS NULL OR i.image = $image)
WITH i ORDER BY i.dataset, i.image
WITH i WHERE i.trees > 0
WITH i LIMIT 1
MATCH (i)-[:HAS_TREE]->(:Tree {id: $tree})<-[:IN_TREE]-(root:Segment) WHERE root.parent IS NULL
MATCH path = (root)-[:FEEDS*0..]->(leaf:Segment) WHERE NOT (leaf)-[:FEEDS]->()
WITH i, nodes(path) AS segments ORDER BY reduce(length = 0.0, s IN segments | length + s.length_px) DESC LIMIT 1
UNWIND range(0, size(segments) - 1) AS step
RETURN i.dataset AS dataset, i.image AS image, step, segments[step].id AS segment, segments[step].length_px AS length_px,
    segments[step].width_px * i.um_per_px AS width_um, segments[step].tortuosity AS tortuosity
