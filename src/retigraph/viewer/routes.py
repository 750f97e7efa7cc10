"""The viewer's HTTP routes."""

from dataclasses import asdict
from http import HTTPStatus

import cv2
import flask
from flask import abort, request
from flask.typing import ResponseReturnValue

from retigraph import queries
from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError
from retigraph.output import pictures
from retigraph.viewer import cypher, lists, visits
from retigraph.viewer.editing import Editor, EditRequest
from retigraph.viewer.image_view import describe_image, describe_joins, get_column_descriptions
from retigraph.viewer.references import Reference, resolve_segment
from retigraph.viewer.session import ImageName, JsonObject, Session
from retigraph.workflows.browsing import CLAIM_DURATION_SECONDS, STATUSES
from retigraph.workflows.grading import report_as_saved
from retigraph.workflows.result import Result

MAX_PHOTOGRAPH_SIDE_PX = 4000  # up to this size, graders judge edges on the photograph's own pixels
CLAIM_RENEWAL_SECONDS = CLAIM_DURATION_SECONDS / 10


def describe_session(session: Session) -> JsonObject:
    """Return the settings that the page loads once. It opens on the first of `screens`."""
    library = [] if session.is_blind else queries.load_library().values()
    return {
        "grader": session.grader,
        "is_masked": session.is_masked,
        "is_regrading": session.is_regrading,
        "screens": ["review", "images", "image"]
        if session.is_blind
        else ["images", "review", "image", "cypher", "visits"],
        "datasets": [] if session.is_masked or session.dataset else session.store.datasets(),
        "statuses": [] if session.is_regrading else STATUSES,
        "metadata_columns": [] if session.is_masked else session.catalog.read_metadata_columns(session.dataset),
        "views": list(pictures.VIEWS),
        "descriptions": get_column_descriptions(session),
        "library": [{"name": query.name, "cypher": query.cypher, "params": query.defaults} for query in library],
        "claim_renewal_seconds": CLAIM_RENEWAL_SECONDS,
    }


def get_requested_name() -> ImageName:
    return ImageName(request.args.get("dataset", ""), request.args.get("image", ""))


def send_photograph(rgb: Pixels | None) -> flask.Response:
    """Respond with `rgb` as a new JPEG, so that no DICOM or EXIF header is served."""
    if rgb is None:
        abort(HTTPStatus.GONE, "The photograph has moved or changed since it was measured.")
    scale = min(1, MAX_PHOTOGRAPH_SIDE_PX / max(rgb.shape))
    resized = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return flask.Response(pictures.encode_image(resized, ".jpg"), mimetype="image/jpeg")


def create_grading_routes(session: Session) -> flask.Blueprint:
    """Return the routes of the page, the lists, and one image with its edits."""
    routes = flask.Blueprint("grading", __name__)
    add_list_routes(routes, session)
    add_image_routes(routes, session)
    add_editing_routes(routes, session)
    return routes


def add_list_routes(routes: flask.Blueprint, session: Session) -> None:
    @routes.get("/")
    def get_page() -> ResponseReturnValue:
        return flask.current_app.send_static_file("index.html")

    @routes.get("/session")
    def get_session() -> ResponseReturnValue:
        return describe_session(session)

    @routes.get("/images")
    def get_images() -> ResponseReturnValue:
        return lists.describe_page(session, request.args)

    @routes.get("/total")
    def get_total() -> ResponseReturnValue:
        return {"total": session.catalog.count_images(lists.parse_filter(session, request.args))}

    @routes.get("/progress")
    def get_progress() -> ResponseReturnValue:
        return asdict(session.catalog.count_progress(lists.parse_filter(session, request.args)))


def add_image_routes(routes: flask.Blueprint, session: Session) -> None:
    @routes.get("/photograph")
    def get_photograph() -> ResponseReturnValue:
        """Serve a file only by the path and checksum that the store has for an image."""
        view_name = request.args.get("view", "colour")
        if view_name not in pictures.VIEWS:
            raise InputError(f"view must be one of {', '.join(pictures.VIEWS)}")
        rgb = session.catalog.read_photograph(*session.get_stored_name(get_requested_name()))
        return send_photograph(None if rgb is None else pictures.VIEWS[view_name](rgb))

    @routes.post("/claim")
    def post_claim() -> ResponseReturnValue:
        match request.get_json():
            case {"dataset": str(dataset), "image": str(image), "grader": str(grader)}:
                return {
                    "status": session.grading.claim_image(*session.get_stored_name(ImageName(dataset, image)), grader)
                }
        raise InputError("invalid claim request: it needs dataset, image and grader")

    @routes.post("/joins")
    def post_join_search() -> ResponseReturnValue:
        match request.get_json():
            case {"names": {"dataset": str(dataset), "image": str(image)}, "segment": reference}:
                result = session.grading.image(*session.get_stored_name(ImageName(dataset, image)))
                return describe_joins(result, resolve_segment(result.build_vasculature(), Reference.parse(reference)))
        raise InputError("invalid join request: it needs names and segment")


def add_editing_routes(routes: flask.Blueprint, session: Session) -> None:
    editor = Editor(session)

    @routes.get("/image")
    def get_image() -> ResponseReturnValue:
        return describe_image(session, editor.read_image(get_requested_name()))

    @routes.post("/edit")
    def post_edit() -> ResponseReturnValue:
        edit = EditRequest.parse(request.get_json())
        editor.save_edit(edit)
        with report_as_saved("it cannot be shown"):
            return describe_image(session, editor.read_image(edit.name))

    @routes.post("/edits")
    def post_final_edits() -> ResponseReturnValue:
        editor.save_final_edits(list(map(EditRequest.parse, request.get_json())))
        return {}


def create_research_routes(session: Session) -> flask.Blueprint:
    """Return the routes of queries and comparisons, which a blind session does not have."""
    routes = flask.Blueprint("research", __name__)

    def read_visit_pair() -> tuple[Result, Result]:
        other_name = ImageName(request.args.get("other_dataset", ""), request.args.get("other", ""))
        return visits.sort_visits(session.grading.image(*get_requested_name()), session.grading.image(*other_name))

    @routes.get("/visits")
    def get_visits() -> ResponseReturnValue:
        return visits.describe_visits(*read_visit_pair())

    @routes.get("/aligned")
    def get_aligned_photograph() -> ResponseReturnValue:
        return send_photograph(visits.align_photograph(*read_visit_pair()))

    @routes.post("/query")
    def post_query() -> ResponseReturnValue:
        return cypher.run_query(session, cypher.QueryRequest.parse(request.get_json()))

    @routes.post("/query.csv")
    def post_csv_query() -> ResponseReturnValue:
        text = cypher.export_csv(session.store, cypher.QueryRequest.parse(request.get_json()))
        return flask.Response(text, mimetype="text/csv")

    return routes
