// The most tortuous trees that are at least `least_length` long.
// $dataset = null: only this dataset
// $least_length = 2: in disc diameters
// $limit = 20: the number of rows
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
CALL (d) {
    MATCH (t:Tree) WHERE t.dataset = d.name AND t.gradable IN [true, NOT $ungradable] AND t.duplicate = false
        AND t.label IS NOT NULL AND t.tortuosity IS NOT NULL AND t.length_dd >= $least_length
    RETURN t ORDER BY t.tortuosity DESC LIMIT $limit
}
RETURN d.name AS dataset, t.image AS image, t.id AS tree, t.label AS label, t.tortuosity AS tortuosity, images_left_out
ORDER BY tortuosity DESC LIMIT $limit
