// A measure's distribution over images, by any column; and by kind and field, if the measure depends on them.
// $measure = "avr": a column of images.csv
// $by = "dataset": the column to group by
// $dataset = null: only this dataset
// $camera = null: only this camera
// $ungradable = false: whether to include ungradable images
// $depends_on = null: "field", "scale" or "nothing"; by default, what the catalogue says of the measure
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d.name AS dataset, coalesce(d.subjects_of, d.name) AS namespace
MATCH (i:Image {dataset: dataset, duplicate: false}) WHERE i.gradable IN [true, false]
    AND ($camera IS NULL OR i.camera = $camera)
WITH namespace, i, i[$by] AS group, CASE WHEN i.gradable OR $ungradable THEN i[$measure] END AS value
WITH group, value,
    CASE WHEN value IS NULL THEN null WHEN $depends_on = 'nothing' THEN [] ELSE [i.kind, i.centred_on] END AS stratum,
    [namespace, coalesce(i.subject, i)] AS person
WITH group, stratum, count(*) AS image_count, count(DISTINCT person) AS subject_count,
    avg(value) AS mean, stDev(value) AS sd,
    percentileCont(value, 0.25) AS q1, percentileCont(value, 0.5) AS median, percentileCont(value, 0.75) AS q3
WITH group, sum(CASE WHEN stratum IS NULL THEN image_count ELSE 0 END) AS left_out,
    collect(CASE WHEN stratum IS NOT NULL THEN {stratum: stratum, n: image_count, subject_count: subject_count,
        mean: mean, sd: sd, q1: q1, median: median, q3: q3} END) AS rows
UNWIND CASE WHEN rows = [] THEN [{n: 0, subject_count: 0}] ELSE rows END AS row
RETURN group, row.stratum[0] AS kind, row.stratum[1] AS centred_on, row.n AS n, row.subject_count AS subject_count,
    row.mean AS mean, CASE WHEN row.n > 1 THEN row.sd END AS sd, row.q1 AS q1, row.median AS median, row.q3 AS q3,
    left_out
ORDER BY group, kind, centred_on
