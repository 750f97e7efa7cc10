"""Write the tables of docs/reference/quality.md from the quality rules: python -m tools.document_quality_rules"""

import math
import re
from pathlib import Path

from benchmarks.common import Rows, format_markdown_table
from retigraph.analysis.quality.rule import QualityRule
from retigraph.analysis.quality.rules import IMAGE_RULES, MEASURE_RULES

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "quality.md"


def format_limits(rule: QualityRule) -> str:
    limits = {"under": rule.minimum, "over": rule.maximum}
    return " or ".join(f"{side} {limit:g}" for side, limit in limits.items() if math.isfinite(limit))


def tabulate_rules(rules: tuple[QualityRule, ...]) -> Rows:
    yield ["Statistic", "Fails if", "Waived by", "Reason", *([] if rules[0].rejects_image else ["Null"])]
    for rule in rules:
        waiver = rule.waiver.value if rule.waiver else ""
        nulls = [rule.nulls.description] if rule.nulls else []
        yield [rule.description, format_limits(rule), waiver, rule.reason, *nulls]


def update_tables(page: str) -> str:
    """Return the text `page` with the table after each marker comment regenerated."""
    for name, rules in (("image-rules", IMAGE_RULES), ("measure-rules", MEASURE_RULES)):
        page = re.sub(rf"(?<=<!-- {name} -->\n)(\|.*\n)*", format_markdown_table(tabulate_rules(rules)), page)
    return page


if __name__ == "__main__":
    PAGE.write_text(update_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
