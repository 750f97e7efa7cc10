// How many images failed or were not gradable, by reason.
// $dataset = null: only this dataset
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
MATCH (i:Image {dataset: d.name, gradable: false, duplicate: false})
RETURN d.name AS dataset, i.status AS status, i.reason AS reason, count(*) AS images, min(i.image) AS example
ORDER BY dataset, images DESC, reason
