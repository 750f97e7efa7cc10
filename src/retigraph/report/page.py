"""Render the report as one self-contained page, whose size does not grow with the cohort."""

from base64 import b64encode
from datetime import date

import jinja2

from retigraph import __version__
from retigraph.cohort.statistics.variables import is_number
from retigraph.report.content import FittedModel, ReportContent
from retigraph.report.formatting import MEASURE_LABELS, format_cell, format_count
from retigraph.report.methods import write_methods
from retigraph.report.plots import build_box_plots, build_forest_plots

TITLE = "Retinal vessel report"
MAX_ROW_COUNT = 30  # per table


def list_cautions(content: ReportContent) -> list[str]:
    """Return what should be fixed before the page is quoted."""
    lost_count = int(content.images["lost_corrections"].notna().sum())
    problems = {
        "measured by another release or model, which the methods paragraph may not describe: run them again": (
            content.outdated_count
        ),
        "with corrections that no longer match a vessel, and are not applied": lost_count,
    }
    return [f"{format_count(count)} {problem}." for problem, count in problems.items() if count]


def create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("retigraph.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "format_cell": format_cell,
        "format_count": format_count,
        "encode_base64": lambda data: b64encode(data).decode(),
    }
    environment.tests["quantity"] = is_number
    return environment


def render_report(content: ReportContent) -> str:
    """Return the report's HTML."""
    fit = content.fit if isinstance(content.fit, FittedModel) else None
    template = create_environment().get_template("report.html", globals={"max_row_count": MAX_ROW_COUNT})
    return template.render(
        title=TITLE,
        today=date.today(),
        version=__version__,
        content=content,
        cautions=list_cautions(content),
        measure_labels=MEASURE_LABELS,
        fit=fit,
        forest_plots=build_forest_plots(fit.associations if fit else ()),
        box_plots=build_box_plots(content.distributions),
        methods=write_methods(content.images, content.agreement, fit),
    )
