// Each named vessel's mean width at one distance from the disc, taper and tortuosity, by dataset, kind and field.
// $distance = 2: from the disc's centre, in disc diameters; the nearest ring is used
// $dataset = null: only this dataset
// $ungradable = false: whether to include ungradable images
MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH d, 'widths_at_' + toString(toInteger(round(10 * $distance))) AS ring,
    CASE WHEN $ungradable THEN 0 ELSE COUNT { (:Image {dataset: d.name, gradable: false, duplicate: false}) } END
    AS images_left_out
CALL (d, ring) {
    MATCH (s:Summary {dataset: d.name, duplicate: false}) WHERE s.gradable IN [true, NOT $ungradable]
    WITH s.kind AS kind, s.centred_on AS centred_on, s.um_per_px AS um_per_px, s.names AS names, s.tapers AS tapers,
        s.has_taper AS has_taper, s.tortuosities AS tortuosities, s[ring] AS widths_px
    UNWIND range(0, size(names) - 1) AS index
    WITH kind, centred_on, names[index] AS name, nullIf(widths_px[index], 0.0) * um_per_px AS width_um,
        CASE WHEN has_taper[index] THEN tapers[index] END AS taper, nullIf(tortuosities[index], 0.0) AS tortuosity
    RETURN kind, centred_on, name, count(*) AS images, count(width_um) AS with_width, avg(width_um) AS width_um,
        count(taper) AS with_taper, avg(taper) AS taper,
        count(tortuosity) AS with_tortuosity, avg(tortuosity) AS tortuosity
}
RETURN d.name AS dataset, kind, centred_on, name, images, with_width, width_um, with_taper, taper,
    with_tortuosity, tortuosity, images_left_out
ORDER BY dataset, kind, centred_on, name
