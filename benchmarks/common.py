"""The command line of the benchmarks, which prints their tables and writes them into the docs."""

import argparse
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

Rows = Iterator[list[object]]
Tables = Iterator[tuple[str, Iterable[list[object]]]]


def format_markdown_table(rows: Iterable[list[object]]) -> str:
    lines = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    lines.insert(1, ["---"] * len(lines[0]))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def run_benchmark(description: str, tables: Callable[..., Tables], **options: str) -> None:
    """Print each table. `options` maps the names of further path options to their help."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the directory of public datasets")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="also put each table after its <!-- name --> line")
    for name, text in options.items():
        parser.add_argument(f"--{name}", type=Path, help=text)
    arguments = vars(parser.parse_args())
    page = arguments.pop("update")
    for name, rows in tables(**arguments):
        table = f"<!-- {name} -->\n{format_markdown_table(rows)}"
        print(table, flush=True)
        if page:
            text = page.read_text(encoding="utf-8")
            page.write_text(re.sub(rf"<!-- {name} -->\n(\|.*\n)*", table, text), encoding="utf-8")
