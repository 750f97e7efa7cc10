// Artery against vein tortuosity in each dataset: the mean and SD over trees, each weighted by its length.
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (t:Tree)
WHERE t.dataset IS NOT NULL AND t.gradable IS NOT NULL AND t.duplicate = false AND t.label IS NOT NULL
    AND t.tortuosity IS NOT NULL AND t.length_dd IS NOT NULL
WITH t.dataset AS dataset, t.label AS label, t.gradable OR $ungradable AS is_included, t.tortuosity - 1 AS excess,
    t.length_dd AS length
WITH dataset, label, is_included, count(*) AS trees, sum(length * excess) / sum(length) AS mean,
    sum(length * excess * excess) / sum(length) AS mean_square
WHERE label <> 'unknown' AND dataset = coalesce($dataset, dataset)
WITH dataset, label, sum(trees) AS all_trees,
    collect(CASE WHEN is_included THEN {trees: trees, mean: 1 + mean, sd: sqrt(abs(mean_square - mean * mean))} END)[0] AS included
RETURN dataset, label, coalesce(included.trees, 0) AS trees, included.mean AS mean,
    CASE WHEN included.trees > 1 THEN included.sd END AS sd, all_trees - coalesce(included.trees, 0) AS trees_left_out
ORDER BY dataset, label
