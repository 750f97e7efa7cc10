// Bifurcation geometry of arteries and of veins in each dataset: the median over images of each image's median.
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
CALL (d) {
    MATCH (s:Summary {dataset: d.name, duplicate: false}) WHERE s.gradable IN [true, NOT $ungradable]
    WITH s {.artery_bifurcation_counts, .artery_bifurcation_medians, .vein_bifurcation_counts,
        .vein_bifurcation_medians, .unknown_bifurcation_counts, .unknown_bifurcation_medians} AS s
    UNWIND ['artery', 'vein', 'unknown'] AS label
    WITH label, s[label + '_bifurcation_counts'] AS counts, s[label + '_bifurcation_medians'] AS medians
    WHERE counts IS NOT NULL
    RETURN label,
        percentileCont(CASE WHEN counts[0] > 0 THEN medians[0] END, 0.5) AS branching_angle,
        sum(sign(counts[0])) AS branching_angle_images, sum(counts[0]) AS branching_angle_bifurcations,
        percentileCont(CASE WHEN counts[1] > 0 THEN medians[1] END, 0.5) AS asymmetry_ratio,
        sum(sign(counts[1])) AS asymmetry_ratio_images, sum(counts[1]) AS asymmetry_ratio_bifurcations,
        percentileCont(CASE WHEN counts[2] > 0 THEN medians[2] END, 0.5) AS branching_coefficient,
        sum(sign(counts[2])) AS branching_coefficient_images, sum(counts[2]) AS branching_coefficient_bifurcations,
        percentileCont(CASE WHEN counts[3] > 0 THEN medians[3] END, 0.5) AS optimality_ratio,
        sum(sign(counts[3])) AS optimality_ratio_images, sum(counts[3]) AS optimality_ratio_bifurcations
}
RETURN d.name AS dataset, label, branching_angle_bifurcations AS bifurcations, branching_angle, branching_angle_images,
    asymmetry_ratio, asymmetry_ratio_images, asymmetry_ratio_bifurcations,
    branching_coefficient, branching_coefficient_images, branching_coefficient_bifurcations,
    optimality_ratio, optimality_ratio_images, optimality_ratio_bifurcations, images_left_out
ORDER BY dataset, label
