"""The list of images and the review queue, for the parameters of the page's address."""

from collections.abc import Mapping

from retigraph.core.errors import InputError
from retigraph.output.csv_writer import to_json_value
from retigraph.viewer.session import ImageName, JsonObject, Session
from retigraph.workflows.browsing import ImageFilter, ListedImage

PAGE_SIZE = 50
IMAGE_LIST_COLUMNS = (
    *("dataset", "image", "subject", "visit", "eye", "quality", "avr", "avr_doubt"),
    *("artery_tortuosity", "vein_tortuosity", "corrections", "reviewed_by", "note"),
)
QUEUE_COLUMNS = ("dataset", "image", "subject", "eye", "quality", "avr", "avr_doubt", "corrections", "note")
REGRADING_COLUMNS = ("dataset", "image", "reviewed_by")  # any other would reveal the first grading
IDENTIFYING_COLUMNS = ("dataset", "subject", "visit")


def parse_filter(session: Session, address: Mapping[str, str]) -> ImageFilter:
    """Return the filter in `address`, without the conditions that would reveal what `session` withholds."""
    unmasked = {} if session.is_masked else address
    return ImageFilter(
        dataset=session.dataset or address.get("dataset", ""),
        search=unmasked.get("search", ""),
        status="" if session.is_regrading else address.get("status", ""),
        column=unmasked.get("column", ""),
        value=unmasked.get("value", ""),
        is_second=session.is_regrading,
    )


def list_columns(session: Session, is_queue: bool) -> list[str]:
    columns: tuple[str, ...] = QUEUE_COLUMNS if is_queue else IMAGE_LIST_COLUMNS
    if session.is_regrading:
        columns = tuple(name for name in REGRADING_COLUMNS if name in columns)
    return [name for name in columns if not (session.is_masked and name in IDENTIFYING_COLUMNS)]


def format_note(row: ListedImage, is_masked: bool) -> str:
    """Return why an image is a duplicate, is not gradable, has no AVR or is queued again.

    If `is_masked`, text that can contain a file's name is replaced.
    """
    notes = []
    if row.duplicate_of is not None:
        notes.append("duplicate" if is_masked else f"duplicate of {row.duplicate_of}")
    if row.reason is not None:
        notes.append("not gradable" if is_masked else row.reason)
    elif row.gradable and row.avr is None:
        notes.append(f"no AVR: {row.missing_reasons.get('avr', 'not measured')}")
    notes += ["has a concern"] if is_masked and row.concerns else row.concerns
    return "; ".join(notes)


def describe_row(session: Session, row: ListedImage, columns: list[str]) -> JsonObject:
    values = vars(row) | {"note": format_note(row, session.is_masked)}
    return (
        {name: to_json_value(values[name]) for name in columns}
        | session.get_display_name(ImageName(row.dataset, row.image))._asdict()
        | {"is_duplicate": row.duplicate_of is not None}
    )


def describe_page(session: Session, address: Mapping[str, str]) -> JsonObject:
    """Return one page of rows, their columns, and whether more rows follow."""
    is_queue = address.get("screen") == "review"
    columns = list_columns(session, is_queue)
    skip = address.get("skip", "0")
    order = address.get("order")
    if order not in (None, *columns) or order == "note" or not skip.isdecimal():
        raise InputError("this address has an invalid order or skip; choose one of the tabs")
    if session.is_masked and order == "image":
        order = None
    image_filter = parse_filter(session, address)
    if is_queue:
        rows = session.catalog.read_queue(image_filter, int(skip), PAGE_SIZE + 1)
    else:
        rows = session.catalog.read_images(image_filter, int(skip), PAGE_SIZE + 1, order, "descending" in address)
    return {
        "columns": columns,
        "rows": [describe_row(session, row, columns) for row in rows[:PAGE_SIZE]],
        "has_more": len(rows) > PAGE_SIZE,
        "page_size": PAGE_SIZE,
    }
