"""The columns that identify an image and record what produced its values."""

from retigraph.catalogue.measure import Stage, declare_measures

IDENTITY = declare_measures(
    "images",
    ("dataset", "text", "The dataset's name"),
    ("image", "text", "The file's path below the input directory, when it was first stored"),
    ("status", "text", "ok; ingested (not analysed); refused (not a retina); or failed"),
    ("reason", "text", "Why the image failed or is not gradable"),
)
PROVENANCE = (
    *declare_measures(
        "images",
        ("width", "count", "Width of the photograph in pixels"),
        ("height", "count", "Height of the photograph in pixels"),
        ("masks", "text", "Which of vessels, av and disc came from the user's masks"),
    ),
    *declare_measures(
        "images",
        (
            "duplicate_of",
            "text",
            "The identical image that is counted instead; as dataset/image if it is in another dataset",
        ),
        stage=Stage.INGEST,
    ),
    *declare_measures(
        "images",
        ("method", "text", "The method that made the trees and labels"),
        ("model", "text", "Checksum of all learned weights: ingest_model and those of the analysis"),
        ("version", "text", "The retigraph version that made these values"),
    ),
    *declare_measures(
        "images",
        ("ingest_model", "text", "Checksum of the networks that made the graph"),
        ("ingest_version", "text", "The retigraph version that made the graph"),
        stage=Stage.INGEST,
    ),
    *declare_measures("images", ("missing", "text", "Each null value, with its reason")),
)
