"""The retigraph command. Modules here import large libraries lazily, so that --help is fast."""

import gc
import os
import sys
import warnings
from typing import Any

import click

from retigraph import __version__
from retigraph.cli import (
    associate,
    atlas,
    audit,
    calibrate,
    cohorts,
    db,
    demo,
    evaluate,
    link,
    metadata,
    mosaic,
    photographs,
    query,
    regrade,
    report,
    view,
)
from retigraph.core.errors import RetigraphError


def is_caused_by_interrupt(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, KeyboardInterrupt) or is_caused_by_interrupt(error.__context__))


class CommandGroup(click.Group):
    """Prints warnings and user errors as one-line messages instead of tracebacks."""

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except RetigraphError as error:
                raise click.ClickException(str(error)) from None
            except BrokenPipeError:
                raise
            except OSError as error:
                raise click.ClickException(
                    f"{error.filename}: {error.strerror}" if error.filename else str(error)
                ) from None
            except Exception as error:
                if is_caused_by_interrupt(error):  # an interrupted library may raise another error during cleanup
                    raise click.Abort from None
                raise


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="retigraph")
def cli() -> None:
    """Fundus photographs to a graph of retinal arteries and veins, and its measures."""


for command in (
    *(demo.demo, photographs.run, photographs.ingest, photographs.analyze, photographs.measure),
    *(metadata.metadata, link.link, calibrate.calibrate, cohorts.remove, cohorts.reinstate),
    *(query.query, cohorts.export, audit.audit, associate.associate, atlas.atlas, report.report),
    *(view.view, regrade.regrade, evaluate.evaluate, mosaic.mosaic, db.db),
):
    cli.add_command(command)


def main() -> None:
    # One thread per process: photographs are processed in parallel, and idle threads would busy-wait.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    # Otherwise glibc returns each large array to the system, and a worker faults its pages in again every photograph.
    os.environ.setdefault("MALLOC_MMAP_MAX_", "0")
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", "500000000")
    gc.set_threshold(100_000)  # at the default, the collector repeatedly scans a cohort's rows as they are read
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    cli()
