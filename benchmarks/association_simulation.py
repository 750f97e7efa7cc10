"""The simulations of docs/validation/associations.md.

python -m benchmarks.association_simulation DATA. It reads nothing from DATA.
"""

import gc
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import linregress

from benchmarks.common import Rows, Tables, run_benchmark
from benchmarks.simulated_cohorts import PLANTED_EFFECT_UM, Scenario, associate_table, simulate_cohort

MAIN_REPLICATE_COUNT = 1000
OTHER_REPLICATE_COUNT = 200
MAIN_SCENARIOS = (
    Scenario("50 + 50 people, tied to camera"),
    Scenario("50 + 50, tied to field", confounder="centred_on"),
    Scenario("12 + 12, tied to camera", 12, 12),
)
OTHER_SCENARIOS = (
    Scenario("8 + 80, twice the SD in the 8", 8, 80, exposed_sd_ratio=2),
    Scenario("30 + 30, one to four visits", 30, 30, max_visit_count=4),
    Scenario("30 + 30, exposure by eye", 30, 30, exposure_type="eye"),
    Scenario("40, continuous exposure", 20, 20, exposure_type="continuous"),
    Scenario("48 + 48 in three datasets", 48, 48, dataset_count=3),
)
SCENARIOS = MAIN_SCENARIOS + OTHER_SCENARIOS


@dataclass(frozen=True)
class SimulationSummary:
    """Rates are among the replicates that have an estimate. The naive test is a simple regression on photographs."""

    refusal_rate: float
    false_positive_rate: float
    naive_false_positive_rate: float
    mean_estimate: float
    mean_estimate_standard_error: float
    coverage: float
    heterogeneity_rate: float | None


def run_scenario(scenario: Scenario, replicate_count: int, seed: int = 0) -> SimulationSummary:
    rng = np.random.default_rng(seed)
    outcomes = []
    heterogeneity_p_values = []
    for _ in range(replicate_count):
        table = simulate_cohort(scenario, rng)
        null, planted = associate_table(table, "exposure", ["crae_um", "crve_um"])
        if not (null.pooled.coefficient and planted.pooled.coefficient):
            continue
        null_low, null_high = null.pooled.coefficient.interval
        low, high = planted.pooled.coefficient.interval
        is_naive_positive = linregress(table["exposure"], table["crae_um"]).pvalue < 0.05
        is_covered = low <= PLANTED_EFFECT_UM <= high
        outcomes.append(
            (not null_low <= 0 <= null_high, is_naive_positive, planted.pooled.coefficient.estimate, is_covered)
        )
        if null.heterogeneity:
            heterogeneity_p_values.append(null.heterogeneity.p_value)
    false_positives, naive_false_positives, estimates, covered = np.array(outcomes, float).T
    return SimulationSummary(
        refusal_rate=1 - len(outcomes) / replicate_count,
        false_positive_rate=false_positives.mean(),
        naive_false_positive_rate=naive_false_positives.mean(),
        mean_estimate=estimates.mean(),
        mean_estimate_standard_error=estimates.std() / np.sqrt(len(estimates)),
        coverage=covered.mean(),
        heterogeneity_rate=float(np.mean(np.array(heterogeneity_p_values) < 0.05)) if heterogeneity_p_values else None,
    )


def tabulate_scenarios(max_replicate_count: int) -> Rows:
    yield [
        "Design",
        "Runs",
        "Refused",
        "False positives",
        "Naive test's",
        f"Mean estimate of {PLANTED_EFFECT_UM:g} µm (SE)",
        "Coverage",
        "False heterogeneity",
    ]
    for seed, scenario in enumerate(SCENARIOS):
        replicate_count = max_replicate_count
        if scenario in OTHER_SCENARIOS:
            replicate_count = min(replicate_count, OTHER_REPLICATE_COUNT)
        summary = run_scenario(scenario, replicate_count, seed)
        yield [
            scenario.name,
            f"{replicate_count:,}",
            f"{summary.refusal_rate:.1%}",
            f"{summary.false_positive_rate:.1%}",
            f"{summary.naive_false_positive_rate:.0%}",
            f"{summary.mean_estimate:.2f} ({summary.mean_estimate_standard_error:.2f})",
            f"{summary.coverage:.1%}",
            "" if summary.heterogeneity_rate is None else f"{summary.heterogeneity_rate:.1%}",
        ]


def build_tables(data: Path, max_replicate_count: int = MAIN_REPLICATE_COUNT) -> Tables:
    yield "simulations", tabulate_scenarios(max_replicate_count)


if __name__ == "__main__":
    run_scenario(SCENARIOS[0], 1)  # imports statsmodels
    gc.freeze()  # its Holm correction collects garbage at every call
    run_benchmark(__doc__, build_tables)
