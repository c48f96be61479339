from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import curve_fit

import entrolab
from entrolab.analysis.fits import fit_limit
from entrolab.estimators import KneserNey, Shannon

X = np.geomspace(1e3, 1e7, 9)
CURVES = {
    "power": lambda x, h, a, beta: h + a * x ** (beta - 1),
    "stretched": lambda x, h, a, beta: h * np.exp(a * x ** (beta - 1)),
}


@pytest.mark.parametrize("form", CURVES)
def test_the_fit_is_scipys(form):
    y = CURVES[form](X, 1.3, 6, 0.7) + np.random.default_rng(0).normal(0, 0.004, len(X))
    scale = np.log if form == "stretched" else np.array
    expected, _ = curve_fit(lambda *a: scale(CURVES[form](*a)), X, scale(y), (1.3, 6, 0.7))
    fit = fit_limit(X, y, form)
    assert (fit.limit, fit.scale, fit.beta) == pytest.approx(expected, rel=3e-3)


@pytest.mark.parametrize("form", CURVES)
def test_the_interval_covers_the_limit_95_times_in_100(form):
    noise = np.random.default_rng(1).normal(0, 0.01, (200, len(X)))
    curve = CURVES[form](X, 1.3, 6, 0.8)
    fits = [fit_limit(X, curve + e if form == "power" else curve * np.exp(e), form) for e in noise]
    assert 180 <= sum(fit.low <= 1.3 <= fit.high for fit in fits) <= 197


def test_a_curve_that_does_not_level_off_gets_no_false_certainty():
    fit = fit_limit(X, 3 - 0.1 * np.log(X) + np.resize([0.01, -0.01], len(X)), "power")
    assert fit.low == 0


def test_the_limit_against_training_size_finds_a_chains_rate(run):
    source = ["corpus=markov", "corpus.n_symbols=8", "corpus.length=32000", "estimator=kneser_ney"]
    for fractions in ("0.03,0.06,0.12,0.25,0.5", "1"):
        run("-m", *source, "estimator.orders=3", f"corpus.train_fraction={fractions}")
        status, out, _ = run("extrapolate")
    assert (status, out.count("extrapolated")) == (0, 2)
    rows = entrolab.load_results()
    fitted, measured = rows.query("kind == 'extrapolated'"), rows.query("kind == 'held_out'")
    assert sorted(zip(fitted.form, fitted.n_points, strict=True)) == [
        ("power", 6),
        ("stretched", 6),
    ]
    for row in fitted.itertuples():
        assert row.ci_low < row.entropy_rate < row.ci_high < row.ci_low + 0.1
        assert row.bits_per_char < measured.bits_per_char.min()
    assert len(list(Path("results/runs").glob("*extrapolation*"))) == 2


def test_the_limit_against_context_leaves_out_undersampled_orders():
    corpus = entrolab.load_corpus("pydocs", "shannon27")
    rows = entrolab.estimate(corpus, KneserNey(orders=range(2, 9)))
    [row] = entrolab.extrapolate(rows, "context").itertuples()
    assert (row.kind, row.n_points) == ("extrapolated", 7)
    with pytest.raises(entrolab.EntrolabError, match="needs 5 rows"):
        entrolab.extrapolate(entrolab.estimate(corpus, Shannon(max_order=12)), "context")
