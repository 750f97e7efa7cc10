// One named vessel's width at each distance from the disc.
// $name = "superior temporal artery": the vessel's name
// $dataset = null: only this dataset
// $image = null: the image; by default the first that has that vessel
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
MATCH (i:Image {dataset: d.name}) WHERE i.image IS NOT NULL AND ($image IS NULL OR i.image = $image)
WITH i ORDER BY i.dataset, i.image
CALL (i) { MATCH (i)-[:HAS_VESSEL]->(v:Vessel {name: $name}) RETURN v }
WITH i, v LIMIT 1
UNWIND range(0, size(v.distance_dd) - 1) AS ring
RETURN i.dataset AS dataset, i.image AS image, v.distance_dd[ring] AS distance_dd, v.profile_px[ring] AS width_px,
    v.profile_px[ring] * i.um_per_px AS width_um
