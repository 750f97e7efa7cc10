// Every tree, with its label and tortuosity. To average the rows, weight them by length_dd.
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
MATCH (i:Image {dataset: d.name, duplicate: false}) WHERE i.gradable IN [true, NOT $ungradable]
WITH d, i, images_left_out ORDER BY d.name, i.image
CALL (i) { MATCH (i)-[:HAS_TREE]->(t:Tree) RETURN t ORDER BY t.id }
RETURN d.name AS dataset, i.image AS image, t.id AS tree, t.label AS label, t.confidence AS confidence,
    t.length_px AS length_px, t.length_dd AS length_dd, t.tortuosity AS tortuosity, images_left_out
