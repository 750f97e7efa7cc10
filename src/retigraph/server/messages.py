"""Status messages and error text."""

import re
import sys
from collections.abc import Generator
from contextlib import contextmanager

from retigraph.core.errors import StoreError


def print_status(message: str) -> None:
    """Print `message` to standard error."""
    print(message, file=sys.stderr, flush=True)


def redact_credentials(error: Exception) -> str:
    """Return the text of `error` without the `user:password@` of any mirror or proxy URL in it."""
    return re.sub(r"://\S*@", "://", str(error))


@contextmanager
def translate_os_errors(action: str) -> Generator[None]:
    """Raise an OSError, such as a full disk or a read-only directory, as a StoreError that names `action`."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"Cannot {action}: {error}") from error
