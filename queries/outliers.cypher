// Images whose measure is far from the mean of their dataset; and of their kind and field, if it depends on them.
// $measure = "avr": a column of images.csv
// $deviations = 3: the least distance from the mean, in standard deviations
// $dataset = null: only this dataset
// $camera = null: only this camera
// $ungradable = false: whether to include ungradable images
// $depends_on = null: "field", "scale" or "nothing"; by default, what the catalogue says of the measure
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
MATCH (i:Image {dataset: d.name, duplicate: false}) WHERE i.gradable IN [true, NOT $ungradable]
    AND ($camera IS NULL OR i.camera = $camera)
WITH d, images_left_out, i, i[$measure] AS value,
    CASE WHEN $depends_on = 'nothing' THEN [] ELSE [i.kind, i.centred_on] END AS stratum
WITH d, images_left_out, stratum, collect({image: i, value: value}) AS rows, avg(value) AS mean, stDev(value) AS sd
WHERE sd > 0
UNWIND rows AS row
WITH d, stratum, row, images_left_out, (row.value - mean) / sd AS z WHERE abs(z) >= $deviations
RETURN d.name AS dataset, row.image.image AS image, stratum[0] AS kind, stratum[1] AS centred_on,
    row.value AS value, z, images_left_out
ORDER BY abs(z) DESC
