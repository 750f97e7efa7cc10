"""The settings of one running viewer, and what they hide from the grader."""

import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

from retigraph.core.errors import InputError
from retigraph.workflows.api import Store
from retigraph.workflows.browsing import ImageCatalog
from retigraph.workflows.grading import Grading

type JsonObject = dict[str, object]  # the body of a response

ALIAS_BYTE_COUNT = 6  # with 100,000 images, about one viewer in 50,000 has a collision


class ImageName(NamedTuple):
    dataset: str
    image: str


@dataclass(frozen=True)
class Session:
    """One running viewer. The server withholds what the grader must not see, so it never reaches the page."""

    store: Store
    grader: str = ""  # the page's initial grader name
    is_masked: bool = False  # hide metadata, and replace names, which often reveal the diagnosis
    is_regrading: bool = False  # show the second grader's sample, without the first grader's work
    dataset: str | None = None  # the only dataset to list
    _aliases: dict[ImageName, str] = field(default_factory=dict, init=False, repr=False)
    _names: dict[str, ImageName] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_blind(self) -> bool:
        """Whether anything is withheld that a query or another visit would reveal."""
        return self.is_masked or self.is_regrading

    @property
    def grading(self) -> Grading:
        return Grading(self.store.database, is_second=self.is_regrading)

    @property
    def catalog(self) -> ImageCatalog:
        return ImageCatalog(self.store.database, is_shuffled=self.is_masked)

    def get_display_name(self, stored_name: ImageName) -> ImageName:
        """Return the name that the page uses: in a masked session, a random alias with no dataset."""
        if not self.is_masked:
            return stored_name
        alias = self._aliases.setdefault(stored_name, secrets.token_hex(ALIAS_BYTE_COUNT))
        self._names[alias] = stored_name
        return ImageName("", alias)

    def get_stored_name(self, display_name: ImageName) -> ImageName:
        """Invert `get_display_name`. Raise InputError for an unknown alias."""
        if not self.is_masked:
            return display_name
        if display_name.image not in self._names:
            raise InputError("grading is masked, so images must be opened from this viewer's own lists")
        return self._names[display_name.image]

    def mask_message(self, message: str) -> str:
        """Remove from an error `message` the quoted names that this session has replaced with aliases."""
        for name in set().union(*self._aliases.copy()):
            message = message.replace(repr(name), "(masked)")
        return message
