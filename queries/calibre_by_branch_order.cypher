// Length-weighted mean width in microns of primary vessels (order 0) and of each order of branch, by kind and field.
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
CALL (d) {
    MATCH (s:Summary {dataset: d.name, duplicate: false}) WHERE s.gradable IN [true, NOT $ungradable]
    WITH s {.kind, .centred_on, .um_per_px, .order_labels, .orders, .order_segments, .order_lengths_px, .order_areas_px} AS s
    WHERE s.um_per_px IS NOT NULL
    UNWIND range(0, size(s.orders) - 1) AS index
    RETURN s.kind AS kind, s.centred_on AS centred_on, s.order_labels[index] AS label, s.orders[index] AS branch_order,
        sum(s.order_segments[index]) AS segments,
        sum(s.order_areas_px[index] * s.um_per_px * s.um_per_px) / sum(s.order_lengths_px[index] * s.um_per_px) AS width_um
}
RETURN d.name AS dataset, kind, centred_on, label, branch_order, segments, width_um, images_left_out
ORDER BY dataset, kind, centred_on, label, branch_order
