"""Random programs, formats, types and fills against dense NumPy. tools/fuzz.py runs many more."""

import pytest

pytest.importorskip("ml_dtypes")

from fuzzing.check import check, describe
from fuzzing.indexed import draw_indexed
from fuzzing.large import draw_large
from fuzzing.loops import draw_loops
from fuzzing.motifs import draw_motif
from fuzzing.programs import draw_case


def matches(case):
    print(describe(case))  # shown if the test fails
    check(case)


@pytest.mark.parametrize("seed", range(120))
def test_a_random_kernel_matches_numpy(seed):
    matches(draw_case(seed))


@pytest.mark.parametrize("seed", range(16))
def test_random_index_arrays_and_loops_match_python(seed):
    matches(draw_indexed(seed))
    matches(draw_loops(seed))


@pytest.mark.parametrize("seed", range(24))
def test_an_everyday_kernel_under_drawn_rules_matches_numpy(seed):
    matches(draw_motif(seed))


@pytest.mark.parametrize("seed", range(4))
def test_a_kernel_past_the_real_thresholds_matches_numpy(seed):
    matches(draw_large(seed))
