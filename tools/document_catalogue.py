"""python -m tools.document_catalogue: rewrite docs/reference/catalogue.md from the declarations."""

from pathlib import Path

from benchmarks.common import markdown
from retigraph.catalogue.exported import EXPORTED

PAGE = Path(__file__).parents[1] / "docs/reference/catalogue.md"
OPENING = """# Catalogue

Every value, named the same in Cypher, Python and the export. [Measures](measures.md) gives the methods. DD is the
image's own disc diameter. This page is made by `python -m tools.document_catalogue`.
"""


def page() -> str:
    text = OPENING
    for table, measures in EXPORTED.items():
        rows = [[f"`{m.name}`", m.unit, m.meaning, m.source, m.null_when] for m in measures]
        kept = 4 if table == "images" else 5  # an image gives its own reasons
        text += f"\n## {table.title()}\n\n" + markdown(
            row[:kept] for row in [["Name", "Unit", "Meaning", "Source", "Null when"], *rows]
        )
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
