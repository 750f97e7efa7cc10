"""The precedence of the sources that say which eye a photograph shows."""


def resolve_eye(
    *, graded: str | None = None, metadata: str | None = None, dicom: str | None = None, detected: str | None = None
) -> str | None:
    """Return "left" or "right" from the first source that has a value, in the order of the parameters, or None."""
    return graded or metadata or dicom or detected
