import gc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks.association_simulation import SCENARIOS, build_tables, run_scenario
from benchmarks.simulated_cohorts import PLANTED_EFFECT_UM, Scenario, associate_table, simulate_cohort
from retigraph import InputError
from retigraph.cohort.statistics.association_table import tabulate_associations, tabulate_by_dataset


@pytest.fixture(scope="module", autouse=True)
def freeze_heap():
    """statsmodels collects garbage at each Holm correction, which is slow on the test session's heap."""
    gc.freeze()
    yield
    gc.unfreeze()


def simulate(**options):
    table = simulate_cohort(Scenario("", **options), np.random.default_rng(0))
    return table.assign(age=50 + table["subject"].astype(int) * 7 % 30)


def associate(table, exposure="exposure", measures=("crve_um",), adjust=()):
    return tabulate_associations(associate_table(table, exposure, measures, adjust))


def get_row(table, *arguments, **options):
    (row,) = associate(table, *arguments, **options).itertuples()
    return row


@pytest.mark.parametrize("scenario", SCENARIOS[:2], ids=lambda scenario: scenario.confounder)
def test_confounded_simulations_keep_five_percent_and_recover_planted_effect(scenario):
    summary = run_scenario(scenario, replicate_count=100)
    assert summary.naive_false_positive_rate > 0.3
    assert summary.false_positive_rate <= 0.1  # 5%, with 2.3 binomial standard errors
    assert summary.coverage >= 0.9
    assert summary.mean_estimate == pytest.approx(PLANTED_EFFECT_UM, abs=3 * summary.mean_estimate_standard_error)


def test_simulation_benchmark_has_a_row_per_scenario(tmp_path):
    ((_, rows),) = build_tables(tmp_path, max_replicate_count=2)
    assert [row[0] for row in rows][1:] == [scenario.name for scenario in SCENARIOS]


def test_result_equals_direct_statsmodels_fit():
    table = simulate(exposed_count=150, unexposed_count=150, confounder="centred_on")
    formula = "crve_um ~ exposure + C(camera) * C(centred_on) + quality + age"
    expected = smf.ols(formula, table).fit(cov_type="cluster", cov_kwds={"groups": table["subject"].astype(int)})

    row = get_row(table, adjust=["age"])

    assert row.estimate == pytest.approx(expected.params["exposure"])
    assert row.standard_error == pytest.approx(expected.bse["exposure"], rel=0.02)  # CR2 against CR1
    assert (row.subject_count, row.image_count, row.term, row.reference, row.unit) == (300, 600, "1", "0", "um")


def test_repeating_some_peoples_photographs_changes_nothing():
    table = simulate()
    repeated = pd.concat([table, table[:40], table[:40]], ignore_index=True)
    columns = ["estimate", "ci_low", "ci_high", "subject_count"]
    pd.testing.assert_frame_equal(associate(repeated)[columns], associate(table)[columns])


def test_tortuosity_is_modelled_as_log_excess_and_p_values_follow_holm():
    table = simulate()
    table["artery_tortuosity"] = 1 + np.exp(table["crve_um"] / 100 - 6)

    result = associate(table, measures=["crve_um", "artery_tortuosity", "crae_um", "avr"])

    assert result["estimate"][1] == pytest.approx(result["estimate"][0] / 100)
    assert result["unit"][1] == "log(artery_tortuosity - 1)"
    assert result["adjusted_p_value"].min() == pytest.approx(3 * result["p_value"].min())
    assert result["reason"][3] == "no gradable photograph has both avr and exposure"


@pytest.mark.parametrize(
    ("column", "values", "factor"),
    [
        ("camera", ("a", "b"), "camera: no camera has both '1' and '0'"),
        ("centred_on", ("disc", "macula"), "field"),
        ("kind", ("colour", "wide field"), "field"),
        ("scale_source", ("given", "estimated"), "scale source"),
        ("quality", (0.6, 0.9), "the covariates (photograph quality)"),
    ],
)
def test_inseparable_exposure_is_refused_with_the_factor(column, values, factor):
    table = simulate()
    row = get_row(table.assign(**{column: np.where(table["exposure"], *values)}))
    assert np.isnan([row.estimate, row.ci_low, row.ci_high, row.p_value]).all()
    assert row.reason.startswith(f"exposure cannot be separated from {factor}")


def test_scale_source_does_not_restrict_a_measure_without_scale():
    table = simulate()
    table = table.assign(avr=table["crae_um"] / table["crve_um"], scale_source=np.where(table["exposure"], "a", "b"))
    assert get_row(table, measures=["avr"]).subject_count == 100


def test_too_few_people_constant_measures_and_mixed_pixels_are_refused():
    table = simulate()
    assert "with '1' can be compared" in get_row(simulate(exposed_count=2)).reason
    assert get_row(table.assign(crve_um=200.1)).reason == "the measure does not vary"
    assert "pixels differ" in get_row(table.assign(crae_px=table["crae_um"]), measures=["crae_px"]).reason
    assert "also the exposure or a covariate" in get_row(table, adjust=["crve_um"]).reason


def test_people_without_a_covariate_are_counted_as_excluded():
    table = simulate()
    row = get_row(table.assign(age=table["age"].mask(table.index < 6)), adjust=["age"])
    assert (row.subject_count, row.excluded_subject_count) == (97, 3)


def test_each_dataset_has_its_own_estimate_beside_the_pooled_one():
    table = simulate(dataset_count=2)
    table["crve_um"] += 40 * table["exposure"] * (table["dataset"] == "site 1")

    associations = associate_table(table, "exposure", ["crve_um"])

    (pooled,) = tabulate_associations(associations).itertuples()
    expected = [get_row(rows).estimate for _, rows in table.groupby("dataset")]
    assert [dataset["estimate"] for dataset in pooled.by_dataset] == pytest.approx(expected)
    assert expected[0] < pooled.estimate < expected[1]
    assert pooled.i_squared > 0.9
    assert pooled.heterogeneity_p_value < 0.001
    assert tabulate_by_dataset(associations)["dataset"].tolist() == ["(pooled)", "site 0", "site 1"]


def test_cases_and_controls_in_two_datasets_give_the_answer_of_one():
    table = simulate()
    split = table.assign(dataset=np.where(table["exposure"], "cases", "controls"))
    assert get_row(split).ci_low == pytest.approx(get_row(table).ci_low)
    assert get_row(split, "dataset").ci_low == pytest.approx(get_row(table).ci_low)


def test_photograph_in_two_datasets_counts_once_in_the_pooled_estimate():
    table = simulate().assign(content=lambda rows: rows.index.astype(str))
    row = get_row(pd.concat([table, table.assign(dataset="copy")], ignore_index=True))
    assert (row.subject_count, row.ci_low) == (100, pytest.approx(get_row(table).ci_low))


def test_visits_are_compared_within_people_so_that_dropout_does_not_bias():
    first = simulate().assign(visit="V2", quality=0.9)
    returning = first[first["crve_um"] > first["crve_um"].median()]
    noise = np.random.default_rng(0).normal(0, 0.1, len(returning))
    second = returning.assign(visit="V10", visit_order=2, crve_um=returning["crve_um"] - 3 + noise)
    row = get_row(pd.concat([first, second], ignore_index=True), "visit")
    assert (row.term, row.reference, row.estimate) == ("V10", "V2", pytest.approx(-3, abs=0.05))


def test_exposure_syntax_sets_reference_and_increment():
    table = simulate()
    table["grade"] = table["subject"].astype(int) % 3
    table["diagnosis"] = table["grade"].map({0: "glaucoma", 1: "Healthy", 2: "suspect"})
    assert associate(table, "grade")["term"].tolist() == ["1", "2"]
    assert associate(table, "grade/1")["term"].tolist() == ["grade"]
    assert associate(table, "diagnosis")["reference"].tolist() == ["Healthy"] * 2
    assert associate(table, "diagnosis=suspect")["term"].tolist() == ["glaucoma", "Healthy"]
    assert get_row(table, "age/10").estimate == pytest.approx(10 * get_row(table, "age").estimate)


@pytest.mark.parametrize(
    ("exposure", "message"),
    [
        ("eye=both", "has no level 'both'"),
        ("eye/2", "is not numeric"),
        ("age/0", "greater than 0"),
        ("coded_age", "values such as 'unknown'"),
        ("dataset", "is 'site 0' in every gradable photograph"),
        ("empty", "has no value"),
    ],
)
def test_invalid_exposure_raises_input_error(exposure, message):
    table = simulate()
    table = table.assign(coded_age=table["age"].astype(object).mask(table.index == 5, "unknown"), empty=None)
    with pytest.raises(InputError, match=message):
        associate(table, exposure)
