// One row per subject, so that two eyes are not counted as two people: the mean of each eye's mean.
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
WITH dataset, i.subject AS subject, stratum, i.eye AS eye,
    avg(value) AS value, count(value) AS images, count(*) AS photographs
WITH dataset, subject, stratum, avg(value) AS value, sum(images) AS images, sum(photographs) AS photographs
WITH dataset, subject, sum(photographs) AS photographs, min([stratum, value, images]) AS first
RETURN dataset, subject, first[0][0] AS kind, first[0][1] AS centred_on,
    first[1] AS value, first[2] AS images, photographs - first[2] AS left_out
ORDER BY dataset, subject
