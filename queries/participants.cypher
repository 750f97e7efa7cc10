// The main measures of each participant at each visit, as in participants.csv, or why there are none.
// $eyes = "mean": the mean of the eyes, the right, the left, or the best by quality
// $dataset = null: only this dataset
CALL () {
    MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
    WITH d, coalesce(d.subjects_of, d.name) AS dataset
    MATCH (i:Image {dataset: d.name}) WHERE i.gradable IN [true, false] AND i.duplicate IN [true, false]
    WITH dataset, i {.subject, .visit, .visit_order, .eye, .duplicate, .gradable, .quality, .kind, .centred_on,
        .camera, .scale_source, .avr, .crae_um, .crve_um, .artery_tortuosity, .vein_tortuosity, .fractal_dimension} AS i
    WHERE i.subject IS NOT NULL
    RETURN dataset, i.subject AS subject, i.visit AS visit, CASE WHEN NOT i.duplicate THEN i END AS i
    UNION ALL
    MATCH (s:Subject)-[:LISTED_AT]->(v:Visit)
    WHERE s.retigraph_key IS NOT NULL AND ($dataset IS NULL OR $dataset IN v.retigraph_datasets)
    RETURN s.dataset AS dataset, s.id AS subject, v.visit AS visit, null AS i
}
WITH dataset, subject, visit, i, CASE WHEN i.gradable THEN i END AS gradable_image
WITH dataset, subject, visit, i.eye AS eye, min(i.visit_order) AS visit_order, count(i) AS photographs,
    collect(gradable_image) AS images, avg(gradable_image.quality) AS quality
ORDER BY coalesce(quality, 0) DESC, coalesce(eye = 'right', false) DESC
WITH dataset, subject, visit, min(visit_order) AS visit_order, sum(photographs) AS photographs,
    sum(size(images)) AS gradable_photographs,
    collect(CASE WHEN images <> [] AND $eyes IN ['mean', 'best', eye] THEN images END) AS eyes
WITH dataset, subject, visit, visit_order, photographs, gradable_photographs,
    CASE $eyes WHEN 'best' THEN eyes[..1] ELSE eyes END AS eyes
// Measures that depend on the field or the scale come from one stratum, chosen as in per_eye. '~' replaces null.
CALL (eyes) {
    UNWIND eyes AS images UNWIND images AS i
    WITH i, [coalesce(i.kind, '~'), coalesce(i.centred_on, '~'),
        CASE WHEN i.scale_source = 'estimated' THEN '1' + i.camera WHEN i.scale_source <> '' THEN '0' ELSE '~' END] AS stratum
    WITH min(stratum) AS first, collect([i, stratum]) AS rows
    UNWIND rows AS row
    WITH first, row[0] AS i, CASE WHEN row[1][..2] = first[..2] THEN row[0] END AS same_field,
        CASE WHEN row[1] = first THEN row[0] END AS same_scale
    WITH first, coalesce(i.eye, 'unknown') AS eye, count(same_field) AS stratum_photographs, avg(i.avr) AS avr,
        avg(same_scale.crae_um) AS crae_um, avg(same_scale.crve_um) AS crve_um,
        avg(i.artery_tortuosity) AS artery_tortuosity, avg(i.vein_tortuosity) AS vein_tortuosity,
        avg(same_field.fractal_dimension) AS fractal_dimension
    ORDER BY eye
    RETURN min(first) AS stratum, collect(eye) AS eye_names, sum(stratum_photographs) AS stratum_photographs,
        avg(avr) AS avr, avg(crae_um) AS crae_um, avg(crve_um) AS crve_um, avg(artery_tortuosity) AS artery_tortuosity,
        avg(vein_tortuosity) AS vein_tortuosity, avg(fractal_dimension) AS fractal_dimension
}
WITH * ORDER BY dataset, subject, visit_order, toString(visit)
RETURN dataset, subject, visit, reduce(text = head(eye_names), name IN tail(eye_names) | text + ', ' + name) AS eyes,
    photographs, gradable_photographs,
    CASE WHEN photographs = 0 THEN 'no photograph' WHEN gradable_photographs = 0 THEN 'no gradable photograph'
        WHEN eye_names = [] THEN 'no gradable photograph of the ' + $eyes + ' eye' END AS left_out,
    nullIf(stratum[0], '~') AS kind, nullIf(stratum[1], '~') AS centred_on, stratum_photographs,
    avr, crae_um, crve_um, artery_tortuosity, vein_tortuosity, fractal_dimension
