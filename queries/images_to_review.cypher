// The review queue: images with a new concern, then gradable ones with no review, by avr_doubt, largest first.
// $dataset = null: only this dataset
// $limit = 20: the maximum number of rows
MATCH (d:Dataset)-[:HAS_IMAGE]->(image:Image)
WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH image, (
    [concern IN [concern IN [image.lost_corrections, image.link_warning] WHERE concern IS NOT NULL]
        WHERE NOT concern IN coalesce(image.reviewed_concerns, [])]
    + CASE WHEN image.reviewed_at IS NOT NULL AND image.gradable
        AND abs(coalesce(image.avr, 0) - coalesce(image.reviewed_avr, 0)) > 0.0005
        THEN ['AVR has changed since the review'] ELSE [] END
) AS concerns
WHERE (image.status = 'ok' AND (concerns <> []
    OR (image.gradable AND image.duplicate_of IS NULL AND image.reviewed_at IS NULL)))
WITH image, concerns ORDER BY concerns = [], coalesce(image.avr_doubt, 0) DESC, image.dataset, image.image LIMIT $limit
RETURN image.dataset AS dataset, image.image AS image, image.avr AS avr, image.avr_low AS avr_low,
    image.avr_high AS avr_high, image.avr_doubt AS avr_doubt, image.corrections AS corrections,
    reduce(text = head(concerns), concern IN tail(concerns) | text + '; ' + concern) AS concern
