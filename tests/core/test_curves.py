import numpy as np
import pytest

from retigraph.core.curves import RaggedIndex, compute_group_medians, compute_step_lengths


@pytest.mark.parametrize("count", [1, 7, 256, 300])
def test_group_medians_equal_numpy_medians(count):
    random = np.random.default_rng(count)
    groups = random.integers(0, count, 900)
    values = random.normal(size=900).astype(np.float16)
    values[::5] = np.nan
    known = [values[(groups == group) & ~np.isnan(values)].astype(float) for group in range(count)]
    expected = [np.median(part) if len(part) else np.nan for part in known]
    np.testing.assert_array_equal(compute_group_medians(values, groups, count), expected)


def test_empty_groups_do_not_affect_adjacent_groups():
    index = RaggedIndex(np.array([0, 2, 0, 3, 0]))
    values = np.array([1.0, 2, 4, 8, 16])
    assert index.sum(values).tolist() == [0, 3, 0, 28, 0]
    assert index.sum(values > 1).tolist() == [0, 1, 0, 3, 0]
    assert compute_step_lengths(values, index).tolist() == [0, 1, 0, 4, 8]
    assert index.shift_indices(2).tolist() == [1, 1, 4, 4, 4]
    assert index.shift_indices(-1).tolist() == [0, 0, 2, 2, 3]


@pytest.mark.parametrize(("values", "sizes"), [([], []), ([3], [1]), ([3, 3, 0, 3, 3, 3], [2, 1, 3])])
def test_groups_of_equal_values_rebuild_their_array(values, sizes):
    index = RaggedIndex.from_equal_values(np.array(values))
    assert index.sizes.tolist() == sizes
    assert index.repeat(np.array(values)[index.first_indices]).tolist() == values
