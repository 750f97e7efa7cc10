// The six arteries and six veins that entered each image's CRAE and CRVE, widest first.
// $image = null: only this image
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
MATCH (i:Image {dataset: d.name, duplicate: false}) WHERE i.gradable IN [true, NOT $ungradable]
    AND ($image IS NULL OR i.image = $image)
WITH i, d.name AS dataset, i.image AS image, i.um_per_px AS um_per_px, images_left_out ORDER BY dataset, image
CALL (i) { MATCH (i)-[:HAS_VESSEL]->(v:Vessel {in_avr: true}) RETURN v ORDER BY v.label, v.zone_b_width_px DESC }
RETURN dataset, image, v.label AS label, v.id AS vessel, v.name AS name,
    v.zone_b_width_px AS width_px, v.zone_b_width_px * um_per_px AS width_um, images_left_out
