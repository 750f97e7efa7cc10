"""Build a correction from its documented kind and arguments."""

import inspect
from collections.abc import Mapping

from retigraph.analysis.corrections.application import build_corrected_vasculature
from retigraph.analysis.corrections.base import Draft
from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.analysis.corrections.registry import EDIT_CLASSES
from retigraph.analysis.corrections.validation import validate_choice
from retigraph.core.errors import InputError
from retigraph.record import Record


def create_context(record: Record) -> CorrectionContext:
    """Return the context for correcting the analysed `record`."""
    return CorrectionContext(record, build_corrected_vasculature(record))


def draft_correction(context: CorrectionContext, kind: str, arguments: Mapping[str, object]) -> Draft:
    """Return a correction of `kind`, without a time or grader. Raise InputError if `arguments` are invalid."""
    build = EDIT_CLASSES[validate_choice("kind", kind, EDIT_CLASSES)].build
    signature = inspect.signature(build)
    try:
        signature.bind(context, **arguments)
    except TypeError as error:
        _, *parameter_names = signature.parameters
        raise InputError(f"{kind} takes {', '.join(parameter_names)}: {error}") from None
    return build(context, **arguments)
