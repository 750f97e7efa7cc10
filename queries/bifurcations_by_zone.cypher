// Each image's bifurcations in zones A, B and C, and how much of zone C is in view. Zone C includes zone B.
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
MATCH (s:Summary {dataset: d.name, duplicate: false}) WHERE s.gradable IN [true, NOT $ungradable]
WITH d, images_left_out, s {.image, .bifurcations_by_zone, .zone_c_visible, .disc_diameter_px} AS s
WHERE s.disc_diameter_px IS NOT NULL
RETURN d.name AS dataset, s.image AS image, s.bifurcations_by_zone[0] AS zone_a, s.bifurcations_by_zone[1] AS zone_b,
    s.bifurcations_by_zone[2] AS zone_c, s.zone_c_visible AS zone_c_visible, images_left_out
ORDER BY dataset, image
