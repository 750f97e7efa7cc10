// The number of crossings in each dataset, and the median angle of those that have one.
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
CALL (d) {
    MATCH (s:Summary {dataset: d.name, duplicate: false}) WHERE s.gradable IN [true, NOT $ungradable]
    WITH s {.crossings, .crossing_angles} AS s
    RETURN sum(s.crossings) AS crossings, collect(s.crossing_angles) AS angle_lists
}
CALL (angle_lists) {
    UNWIND angle_lists AS angles UNWIND angles AS angle
    RETURN count(*) AS with_angle, percentileCont(angle, 0.5) AS crossing_angle
}
WITH * WHERE crossings > 0
RETURN d.name AS dataset, crossings, with_angle, crossing_angle, images_left_out
ORDER BY dataset
