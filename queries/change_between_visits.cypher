// The change in a measure from each visit to the next, by eye; along the same vessels where `link` has paired them.
// $measure = "avr": a column of images.csv
// $dataset = null: only this dataset
// $camera = null: only this camera
// $ungradable = false: whether to include ungradable images
// $depends_on = null: "field", "scale" or "nothing"; by default, what the catalogue says of the measure
MATCH (s:Subject)-[:PHOTOGRAPHED_IN]->(later:Image) WHERE s.retigraph_key IS NOT NULL AND later.visit_order > 1
WITH DISTINCT s
MATCH (s)-[:PHOTOGRAPHED_IN]->(i:Image)
WHERE ($dataset IS NULL OR i.dataset = $dataset) AND ($camera IS NULL OR i.camera = $camera)
    AND i.duplicate_of IS NULL AND i.visit_order IS NOT NULL AND i.eye IS NOT NULL
// Strata are as in per_eye. '~' replaces null, so that two strata can be tested for equality.
WITH s, i, CASE WHEN i.gradable OR $ungradable THEN i END AS usable, [part IN CASE
    WHEN $depends_on = 'nothing' THEN []
    WHEN $depends_on = 'field' THEN [i.kind, i.centred_on]
    ELSE [i.kind, i.centred_on, CASE WHEN i.scale_source = 'estimated' THEN i.camera ELSE '' END]
END | coalesce(part, '~')] AS stratum
WITH s, i.eye AS eye, i.visit_order AS visit_order, stratum, min(i.visit) AS name, collect(usable) AS images,
    avg(usable[$measure]) AS value, count(*) - count(usable[$measure]) AS left_out
ORDER BY stratum
WITH s, eye, visit_order, min(name) AS name, sum(left_out) AS left_out, collect(images) AS image_lists,
    collect(CASE WHEN value IS NOT NULL THEN {stratum: stratum, value: value} END) AS means
WITH *, reduce(images = [], list IN image_lists | images + list) AS images ORDER BY visit_order
WITH s, eye, sum(left_out) AS left_out,
    collect(CASE WHEN means <> [] THEN {name: name, images: images, means: means} END) AS visits
UNWIND range(1, size(visits) - 1) AS index
WITH s, eye, index, left_out, visits[index - 1] AS earlier, visits[index] AS later,
    CASE left($measure, 5) WHEN 'crae_' THEN 'artery_width_ratio' WHEN 'crve_' THEN 'vein_width_ratio' END AS ratio
// The two values are of the first stratum that both visits have. If they share none, the values are not subtracted.
WITH *, [mean IN earlier.means WHERE mean.stratum IN [other IN later.means | other.stratum]][0] AS shared
WITH *, coalesce(shared, earlier.means[0]).value AS before,
    [mean IN later.means WHERE shared IS NULL OR mean.stratum = shared.stratum][0].value AS after
// Average the linked pairs of photographs. A ratio of widths becomes a change in the measure's unit.
CALL (earlier, later, before, ratio) {
    UNWIND earlier.images AS first
    MATCH (first)-[link:REGISTERED_TO]->(second) WHERE second IN later.images
    WITH [bound IN ['', '_low', '_high'] | CASE
        WHEN ratio IS NULL THEN link[$measure + '_change' + bound] ELSE before * (link[ratio + bound] - 1)
    END] AS changes
    RETURN avg(changes[0]) AS paired_change, avg(changes[1]) AS change_low, avg(changes[2]) AS change_high
}
// Linked images with no relationship between them await `link`. Their unpaired change could have the other sign.
WITH *, any(first IN earlier.images WHERE first:Linked AND any(second IN later.images
    WHERE second:Linked AND NOT EXISTS { (first)-[:REGISTERED_TO|NOT_REGISTERED_TO]->(second) })) AS awaits_link
ORDER BY s.dataset, s.id, eye, index
RETURN s.dataset AS dataset, s.id AS subject, eye, earlier.name AS from_visit, later.name AS to_visit,
    nullIf(shared.stratum[0], '~') AS kind, nullIf(shared.stratum[1], '~') AS centred_on, before, after,
    coalesce(paired_change, CASE WHEN NOT awaits_link THEN after - shared.value END) AS change,
    change_low, change_high, paired_change IS NOT NULL AS paired, left_out
