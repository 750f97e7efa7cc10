"""The Cypher screen's queries: read-only, with a timeout, and with image names converted to links."""

import io
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self, TypedDict

from retigraph.core.errors import InputError, QueryError, QueryTimeoutError, ReadOnlyQueryError
from retigraph.output.csv_writer import to_json_value, write_csv_rows
from retigraph.viewer.session import JsonObject, Session
from retigraph.workflows.api import Store

MAX_DISPLAYED_ROW_COUNT = 1000
QUERY_TIMEOUT_SECONDS = 60
NON_IMAGE_COLUMN_SUFFIXES = ("dataset", "subject", "visit", ".id")  # their values can equal an image's name


class ImageLink(TypedDict):
    """The target of a cell. `dataset` is None if several datasets have an image of that name."""

    dataset: str | None
    image: str


@dataclass(frozen=True)
class QueryRequest:
    cypher: str
    params: dict[str, Any]

    @classmethod
    def parse(cls, body: object) -> Self:
        match body:
            case {"cypher": str(cypher), "params": dict(params)} if cypher.strip():
                return cls(cypher, params)
            case {"params": dict()}:
                raise InputError("type a query, or choose one from the library")
        raise InputError('the parameters must be a JSON object, such as {"dataset": "study", "limit": 20}')


def stream_rows(store: Store, query: QueryRequest, warn: Callable[[str], object]) -> Generator[list[Any]]:
    """Yield the column names and then the rows. Errors name no command-line option as if this screen had it."""
    try:
        yield from store.stream(query.cypher, query.params, timeout=QUERY_TIMEOUT_SECONDS, warn=warn)
    except ReadOnlyQueryError:
        raise QueryError("this page is read-only, and the query would change the store") from None
    except QueryTimeoutError:
        raise QueryError(f"the query was stopped at this page's time limit of {QUERY_TIMEOUT_SECONDS} s") from None


def export_csv(store: Store, query: QueryRequest) -> str:
    """Return all of the query's rows as CSV."""
    text = io.StringIO()
    write_csv_rows(text, stream_rows(store, query, warn=lambda _message: None))
    return text.getvalue()


def run_query(session: Session, query: QueryRequest) -> JsonObject:
    """Return the query's first rows, the image that each cell names, and Neo4j's warnings."""
    warnings: list[str] = []
    with closing(stream_rows(session.store, query, warnings.append)) as stream:  # the warnings arrive as it closes
        columns = next(stream)
        rows = to_json_value(list(islice(stream, MAX_DISPLAYED_ROW_COUNT + 1)))
    displayed_rows = rows[:MAX_DISPLAYED_ROW_COUNT]
    texts = {cell for row in displayed_rows for cell in row if isinstance(cell, str)}
    datasets_by_image = session.catalog.find_datasets_by_image(texts)
    return {
        "columns": columns,
        "rows": displayed_rows,
        "links": find_links(columns, displayed_rows, datasets_by_image, query.params.get("dataset")),
        "has_more": len(rows) > MAX_DISPLAYED_ROW_COUNT,
        "warnings": warnings,
    }


def find_links(
    columns: Sequence[str],
    rows: Sequence[Sequence[object]],
    datasets_by_image: Mapping[str, list[str]],
    queried_dataset: str | None,
) -> list[list[ImageLink | None]]:
    """Return the image that each cell names, or None.

    A column is linked if all its text cells are image names. If several datasets have a name, the one in the same
    row or in `queried_dataset` is chosen.
    """
    is_image_column = [
        not column.endswith(NON_IMAGE_COLUMN_SUFFIXES)
        and all(row[index] in datasets_by_image for row in rows if isinstance(row[index], str))
        for index, column in enumerate(columns)
    ]

    def find_link(row: Sequence[object], index: int) -> ImageLink | None:
        match row[index]:
            case {"dataset": str(dataset), "image": str(image)}:
                return ImageLink(dataset=dataset, image=image)
            case str(image) if is_image_column[index]:
                datasets = datasets_by_image[image]
                datasets = [name for name in datasets if name in (*row, queried_dataset)] or datasets
                return ImageLink(dataset=datasets[0] if len(datasets) == 1 else None, image=image)
        return None

    return [[find_link(row, index) for index in range(len(columns))] for row in rows]
