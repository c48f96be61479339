from hypothesis import given
from hypothesis import strategies as st

from entrolab.estimators.neural.scoring import windows


def test_ten_tokens_at_window_four():
    found = [(w.start, w.first, w.end) for w in windows.strided(0, 10, 4, 2)]
    assert found == [(0, 0, 4), (2, 4, 6), (4, 6, 8), (6, 8, 10)]


@given(st.integers(0, 9), st.integers(1, 60), st.integers(1, 12), st.integers(1, 12))
def test_every_token_is_scored_once_with_a_full_window(begin, length, window, stride):
    plan = list(windows.strided(begin, begin + length, window, min(stride, window)))
    assert [i for w in plan for i in range(w.first, w.end)] == list(range(begin, begin + length))
    assert all(w.has_start_token and w.n_inputs == min(window, length) for w in plan)


def test_llama_cpp_scores_the_second_half_of_each_whole_window():
    assert [tuple(w) for w in windows.llama_cpp(0, 1100, 512, False)] == [
        (0, 257, 512, False),
        (512, 769, 1024, False),
    ]
    [with_bos] = windows.llama_cpp(0, 512, 512, True)
    assert (with_bos.start, with_bos.n_inputs, with_bos.n_targets) == (1, 511, 255)


def test_lm_eval_fills_its_last_window_and_starts_only_the_first():
    found = [tuple(w) for w in windows.lm_eval(0, 10, 4, 4)]
    assert found == [(0, 0, 4, True), (3, 4, 8, False), (5, 8, 10, False)]
