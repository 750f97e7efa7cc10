"""retigraph regrade"""

import click

from retigraph.cli import common
from retigraph.cli.db import db_option


@click.command()
@common.dataset_option
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Draw reviewed images until the sample has N.")
@click.option("--seed", type=int, default=0, show_default=True, help="The random seed of the sample.")
@click.option("--pairs", is_flag=True, help="Print both graders' values for each image, as CSV.")
@db_option
def regrade(dataset: str | None, sample: int | None, seed: int, pairs: bool, db: str | None) -> None:
    """Draw a random sample for a second grader, or print the agreement between the two graders."""
    from retigraph.cli.frames import print_frame
    from retigraph.cohort.statistics.agreement import compute_agreement, tabulate_pairs
    from retigraph.workflows.agreement import read_paired_gradings
    from retigraph.workflows.api import connect

    with connect(db) as store:
        if sample:
            store.grading.sample_for_regrading(store.only_dataset(dataset), sample, seed)
        queue = store.grading.second_grading().review_queue(dataset, limit=0)
        click.echo(f"{queue.done} regraded, {queue.remaining} to go in `retigraph view --regrade`", err=True)
        if sample or not queue.done:
            return
        paired_gradings = read_paired_gradings(store.grading, store.datasets(dataset))
    if pairs:
        print_frame(tabulate_pairs(paired_gradings), "csv")
    else:
        print_frame(compute_agreement(paired_gradings).measures)
