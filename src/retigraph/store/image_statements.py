"""The Cypher fragments that write and delete the nodes of one image. Each expects the variable `image` to be bound.

Relationships are created by position in lists of nodes, so segments and junctions need no index. Cypher does not
guarantee the order of rows after UNWIND, so each such list is sorted by id before it is collected.

All lists arrive in one map, $parts, because Neo4j plans a statement again for each order of magnitude of the length of
each list that is a parameter.
"""

# Properties of the Image that are copied onto its trees, vessels, regions and summary, so that indexes cover queries.
SHARED_PROPERTIES = ("dataset", "image", "gradable", "duplicate")
SHARED_PROJECTION = ", ".join(f".{name}" for name in SHARED_PROPERTIES)
ANALYSIS_RELATIONSHIPS = "HAS_TREE|HAS_VESSEL|HAS_REGION|HAS_SUMMARY"

DELETE_ANALYSIS = f"""
CALL (image) {{ MATCH (image)-[:{ANALYSIS_RELATIONSHIPS}]->(part) DETACH DELETE part }}
CALL (image) {{ MATCH (image)-[:HAS_SEGMENT]->()-[feeds:FEEDS]->() DELETE feeds }}
CALL (image) {{ MATCH (image)-[link:REGISTERED_TO|NOT_REGISTERED_TO]-() DELETE link }}
"""
DELETE_GRAPH = """
CALL (image) { MATCH (image)-[:HAS_SCENE|HAS_SEGMENT|HAS_JUNCTION]->(part) DETACH DELETE part }
"""
# The `end` of the ENDS_AT relationships to the first and last point of `segment`. It is null outside a tree.
END_NAMES = """CASE WHEN segment.tree IS NULL THEN [null, null]
    WHEN segment.reversed THEN ['distal', 'proximal'] ELSE ['proximal', 'distal'] END"""
# Binds `segments`.
CREATE_GRAPH = f"""
CREATE (image)-[:HAS_SCENE]->(scene:Scene) SET scene = $parts.scene
WITH image
CALL (image) {{
    UNWIND $parts.junctions AS row CREATE (image)-[:HAS_JUNCTION]->(junction:Junction) SET junction = row
    WITH junction, row.id AS id ORDER BY id RETURN collect(junction) AS junctions
}}
CALL (image, junctions) {{
    UNWIND $parts.segments AS segment
    WITH image, segment, junctions[segment.start] AS first, junctions[segment.end] AS last, {END_NAMES} AS names
    CREATE (image)-[:HAS_SEGMENT]->(node:Segment), (node)-[start:ENDS_AT]->(first), (node)-[end:ENDS_AT]->(last)
    SET node = segment, start.end = names[0], end.end = names[1]
    WITH node, segment.id AS id ORDER BY id RETURN collect(node) AS segments
}}
"""
# Binds `segments` and `junctions`.
COLLECT_GRAPH = """
WITH image,
    COLLECT { MATCH (image)-[:HAS_SEGMENT]->(segment) RETURN segment ORDER BY segment.id } AS segments,
    COLLECT { MATCH (image)-[:HAS_JUNCTION]->(junction) RETURN junction ORDER BY junction.id } AS junctions
"""
UPDATE_GRAPH = """
CALL (segments) { UNWIND $parts.segments AS row WITH row, segments[row.id] AS segment SET segment += row }
CALL (junctions) { UNWIND $parts.junctions AS row WITH row, junctions[row.id] AS junction SET junction += row }
"""
# A closed loop has both relationships at one junction, so they are told apart by position, not by junction.
UPDATE_SEGMENT_ENDS = f"""
CALL (image) {{
    MATCH (image)-[:HAS_SEGMENT]->(segment)-[link:ENDS_AT]->(junction)
    WITH segment, link ORDER BY junction.id <> segment.start
    WITH segment, collect(link) AS links
    WITH links[0] AS start, links[1] AS end, {END_NAMES} AS names
    SET start.end = names[0], end.end = names[1]
}}
"""
CREATE_SUMMARY = f"""
CREATE (image)-[:HAS_SUMMARY]->(summary:Summary)
SET summary = $parts.summary, summary += image {{
    {SHARED_PROJECTION}, .um_per_px, .disc_diameter_px, .zone_c_visible, .kind, .centred_on
}}
"""
# Expects `segments`. The ids of trees and vessels start at 1.
CREATE_ANALYSIS = f"""{CREATE_SUMMARY}
WITH image, segments, image {{{SHARED_PROJECTION}}} AS shared
CALL (image, shared) {{
    UNWIND $parts.trees AS row CREATE (image)-[:HAS_TREE]->(tree:Tree) SET tree = row, tree += shared
    WITH tree, row.id AS id ORDER BY id RETURN collect(tree) AS trees
}}
CALL (segments, trees) {{
    UNWIND $parts.tree_members AS pair WITH segments[pair[0]] AS segment, trees[pair[1] - 1] AS tree
    CREATE (segment)-[:IN_TREE]->(tree)
}}
CALL (segments) {{
    UNWIND $parts.segment_parents AS pair WITH segments[pair[0]] AS child, segments[pair[1]] AS parent
    CREATE (parent)-[:FEEDS]->(child)
}}
CALL (trees) {{
    UNWIND $parts.crossings AS row WITH row, trees[row.tree - 1] AS tree, trees[row.other - 1] AS other
    CREATE (tree)-[crosses:CROSSES]->(other) SET crosses = row
}}
CALL (image, shared) {{
    UNWIND $parts.vessels AS row CREATE (image)-[:HAS_VESSEL]->(vessel:Vessel) SET vessel = row, vessel += shared
    WITH vessel, row.id AS id ORDER BY id RETURN collect(vessel) AS vessels
}}
CALL (segments, vessels) {{
    UNWIND $parts.vessel_members AS row WITH vessels[row[0] - 1] AS vessel, segments[row[1]] AS segment, row[2] AS order
    CREATE (vessel)-[:ALONG {{order: order}}]->(segment)
}}
CALL (vessels) {{
    UNWIND $parts.vessel_parents AS pair WITH vessels[pair[0] - 1] AS branch, vessels[pair[1] - 1] AS parent
    CREATE (branch)-[:BRANCHES_FROM]->(parent)
}}
CALL (image, shared) {{
    UNWIND $parts.regions AS row CREATE (image)-[:HAS_REGION]->(region:Region) SET region = row, region += shared
}}
"""
# Binds each `correction` and its `position`, from 0 for the oldest.
UNWIND_CORRECTIONS = """
WITH COLLECT { MATCH (image)-[:HAS_CORRECTION]->(c) RETURN c ORDER BY c.number } AS corrections
UNWIND range(0, size(corrections) - 1) AS position WITH corrections[position] AS correction, position
"""
