// A measure in each subject's left and right eye, at the same visit.
// $measure = "avr": a column of images.csv
// $dataset = null: only this dataset
// $camera = null: only this camera
// $ungradable = false: whether to include ungradable images
// $depends_on = null: "field", "scale" or "nothing"; by default, what the catalogue says of the measure
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, coalesce(d.subjects_of, d.name) AS dataset
MATCH (i:Image {dataset: d.name, duplicate: false}) WHERE i.gradable IN [true, false]
    AND ($camera IS NULL OR i.camera = $camera)
WITH dataset, i.gradable OR $ungradable AS is_usable, i[$measure] AS value,
    i {.subject, .visit, .visit_order, .eye, .kind, .centred_on, .scale_source, .camera} AS i
WHERE i.subject IS NOT NULL
// Only one stratum is averaged: the first by kind, then by field, then with stated scales before estimated ones.
WITH dataset, i, CASE WHEN is_usable THEN value END AS value, CASE
    WHEN NOT is_usable THEN null
    WHEN $depends_on = 'nothing' THEN []
    WHEN $depends_on = 'field' THEN [i.kind, i.centred_on]
    ELSE [i.kind, i.centred_on, CASE WHEN i.scale_source = 'estimated' THEN i.camera WHEN i.scale_source <> '' THEN '' END]
END AS stratum
WITH dataset, i.subject AS subject, i.visit AS visit, stratum, min(i.visit_order) AS visit_order,
    avg(CASE i.eye WHEN 'left' THEN value END) AS left, avg(CASE i.eye WHEN 'right' THEN value END) AS right,
    count(CASE WHEN i.eye IS NOT NULL THEN value END) AS images, count(*) AS photographs
// A stratum that has both eyes is preferred.
WITH dataset, subject, visit, min(visit_order) AS visit_order, sum(photographs) AS photographs,
    min([(left - right) IS NULL, images = 0, stratum, left, right, images]) AS first
RETURN dataset, subject, visit, first[2][0] AS kind, first[2][1] AS centred_on,
    first[3] AS left, first[4] AS right, first[3] - first[4] AS difference, photographs - first[5] AS left_out
ORDER BY dataset, subject, visit_order, visit
