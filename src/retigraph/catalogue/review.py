"""The columns that record graders' work."""

from retigraph.catalogue.measure import Stage, declare_measures

REJECTED_REASON = "rejected by a user"  # the `reason` of an image that a grader made not gradable
REVIEW = declare_measures(
    "images",
    ("corrections", "count", "Number of corrections in force"),
    ("lost_corrections", "text", "The corrections that are not applied, because the graph lacks their vessels"),
    ("graded_eye", "text", "left or right, if a grader set the eye"),
)
REVIEW += declare_measures(
    "images",
    ("reviewed_by", "text", "The grader of the latest review in force; a later correction ends a review"),
    ("reviewed_at", "text", "The time of that review, as ISO 8601 in UTC"),
    ("review_reason", "text", "The grader's note on that review"),
    stage=Stage.REVIEW,
)
CORRECTIONS = declare_measures(
    "corrections",
    ("number", "count", "Position among the image's corrections, from 1; a later one overrides an earlier one"),
    ("kind", "text", "label, regroup, drop and so on"),
    ("summary", "text", "What it changed, and where"),
    ("grader", "text", "Who made it"),
    ("time", "text", "When it was made, as ISO 8601 in UTC"),
    ("reason", "text", "The grader's note"),
    ("in_force", "boolean", "False while the graph lacks its vessel"),
    ("second_grading", "boolean", "Whether it belongs to the second grading, which changes no stored value"),
)
REVIEWS = declare_measures(
    "reviews",
    ("number", "count", "Position among the image's reviews, from 1"),
    ("grader", "text", "Who made it"),
    ("time", "text", "When it was made, as ISO 8601 in UTC"),
    ("reason", "text", "The grader's note"),
    ("revision", "count", "The revision of the image that the grader saw", "", "store format 2 did not record it"),
    ("avr", "ratio", "The AVR that the grader saw", "", "the image had none, or store format 2 did not record it"),
    ("in_force", "boolean", "Whether it is not withdrawn, and the image has the corrections that the grader saw"),
    ("withdrawn_at", "text", "When it was withdrawn, as ISO 8601 in UTC", "", "it is not withdrawn"),
    ("second_grading", "boolean", "Whether it belongs to the second grading"),
)
