"""python -m tools.document_api: rewrite docs/reference/api.md from the docstrings of the public names."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import griffe

import retigraph

PAGE = Path(__file__).parents[1] / "docs/reference/api.md"
INTRODUCTION = """# Python API

Everything here is an attribute of `retigraph`. The [catalogue](catalogue.md) lists the values and the tables' columns.
This page is generated from the docstrings by `python -m tools.document_api`.
"""
# Members that the packages of retigraph use among themselves.
INTERNAL_MEMBERS = {"with_properties", "to_properties", "build_vasculature"}


def format_docstring(documented: object) -> str:
    """Convert the NumPy-style docstring of `documented` to Markdown."""
    text = (inspect.getdoc(documented) or "").replace("``", "`")
    return "\n\n".join(map(format_section, griffe.Docstring(text).parse("numpy", warnings=False)))


def format_section(section: griffe.DocstringSection) -> str:
    match section:
        case griffe.DocstringSectionText():
            return section.value
        case griffe.DocstringSectionAdmonition():
            return section.value.description
        case griffe.DocstringSectionExamples():
            code = "\n".join(text for _, text in section.value)
            return "```python\n" + re.sub(r"(?m)^(>>>|\.\.\.) ", "", code) + "\n```"
        case _:
            return f"{section.kind.value.title()}:\n\n" + "\n".join(map(format_entry, section.value))


def format_entry(entry: griffe.DocstringElement) -> str:
    """Format one parameter, attribute, return value or exception as a list item."""
    name = getattr(entry, "name", "")
    heading = f"`{name}` ({entry.annotation})" if name and entry.annotation else f"`{name or entry.annotation}`"
    description = entry.description.strip().replace("\n", "\n  ")
    return f"- {heading}: {description}" if description else f"- {heading}"


def format_call(name: str, function: Callable[..., Any]) -> str:
    """Return the signature of `function` without annotations, because its docstring gives the types."""
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    untyped = [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    return f"{name}{inspect.Signature(untyped)}"


def generate_sections(name: str, value: Any) -> Iterator[str]:
    """Yield the section of a function, or those of a class and its documented methods and properties."""
    if not inspect.isclass(value):
        yield f"## `{format_call(name, value)}`\n\n{format_docstring(value)}"
        return
    yield f"## `{name}`\n\n{format_docstring(value)}"
    for member_name, member in inspect.getmembers(value):
        if member_name.startswith("_") or member_name in INTERNAL_MEMBERS or not member.__doc__:
            continue
        if inspect.isfunction(member):
            yield f"### `{format_call(f'{name}.{member_name}', member)}`\n\n{format_docstring(member)}"
        elif isinstance(member, property | cached_property):
            yield f"### `{name}.{member_name}`\n\n{format_docstring(member)}"


def render_page() -> str:
    """Return the page: functions first, then classes, then exceptions."""
    public = {name: getattr(retigraph, name) for name in retigraph.__all__}
    names = sorted(public, key=lambda name: (name.endswith("Error"), inspect.isclass(public[name]), name))
    return "\n".join([INTRODUCTION, *(f"{text}\n" for name in names for text in generate_sections(name, public[name]))])


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
