// Each image's named vessels: their width at one distance from the disc, their taper and their tortuosity.
// $name = null: only this vessel, such as "superior temporal artery"
// $distance = 2: from the disc's centre, in disc diameters; the nearest ring is used
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, 'widths_at_' + toString(toInteger(round(10 * $distance))) AS ring,
    CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
MATCH (s:Summary {dataset: d.name, duplicate: false}) WHERE s.gradable IN [true, NOT $ungradable]
WITH d.name AS dataset, s.image AS image, s, ring, images_left_out ORDER BY dataset, image
WITH dataset, image, images_left_out, s.um_per_px AS um_per_px, s.names AS names, s.tapers AS tapers,
    s.has_taper AS has_taper, s.tortuosities AS tortuosities, s[ring] AS widths_px
UNWIND [index IN range(0, size(names) - 1) WHERE $name IS NULL OR names[index] = $name] AS index
WITH *, nullIf(widths_px[index], 0.0) AS width_px
RETURN dataset, image, names[index] AS name, width_px, width_px * um_per_px AS width_um,
    CASE WHEN has_taper[index] THEN tapers[index] END AS taper, nullIf(tortuosities[index], 0.0) AS tortuosity, images_left_out
