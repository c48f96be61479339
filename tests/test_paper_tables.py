"""From a sweep to a paper's table, its curve and its reproduction."""

import csv
import io
import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny_models
import yaml
from hypothesis import given
from hypothesis import strategies as st
from texts import corpus_of, prose

import entrolab
from entrolab.estimators import Compressor, KneserNey, Transformer
from entrolab.experiments.patterns import swept_paths
from entrolab.reports import plots

DOMAINS = {"news": str, "code": str.upper, "三": lambda text: text[::-1]}
DOCUMENTS = [
    {"text": change(prose(12 + 9 * i, 10 * i + j)), "domain": name}
    for j in range(8)
    for i, (name, change) in enumerate(DOMAINS.items())
]


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "mix.jsonl").write_text("\n".join(map(json.dumps, DOCUMENTS)))
    (tmp_path / "book.txt").write_text(prose(1500))


def scaled(factor):
    """An edit that sharpens a random model, and so makes it worse."""
    return lambda network: network.transformer.ln_f.weight.data.mul_(factor)


def cells(markdown):
    header, _, *body = (
        [cell.strip() for cell in line.strip("|").split(" | ")]
        for line in markdown.splitlines()
        if line.startswith("|")
    )
    return {line[0]: dict(zip(header[1:], line[1:], strict=True)) for line in body}


def test_models_by_domain_from_one_sweep_and_no_second_scoring(run, monkeypatch):
    for name, factor in (("base", 1), ("twin", 1.00001), ("worse", 6)):
        tiny_models.save(f"deep/folder/{name}", "gpt2", edit=scaled(factor))
    words = ["corpus.path=mix.jsonl", "estimator=transformer", "estimator.model=deep/folder/*"]
    assert run("-m", *words)[0] == 0
    expected = {}
    for domain in DOMAINS:
        texts = [row["text"] for row in DOCUMENTS if row["domain"] == domain]
        alone = entrolab.estimate(entrolab.load_corpus(texts), Transformer("deep/folder/worse"))
        ends = entrolab.intervals(alone, "bits_per_byte").iloc[0]
        expected[domain] = alone.bits_per_byte[0], (ends.ci_high - ends.ci_low) / 2
    rates, margins = zip(*expected.values(), strict=True)
    expected["macro-average"] = sum(rates) / 3, math.hypot(*margins) / 3

    monkeypatch.setattr(Transformer, "estimate", lambda *_: pytest.fail("It was scored again."))
    pivot = ["--index", "model", "--columns", "domain", "--value", "bits_per_byte"]
    table = cells(run("report", *pivot, "-f", "markdown")[1])
    assert list(table) == ["base", "twin", "worse"]
    assert table["worse"] == {k: f"{rate:.3f} ± {by:.3f}" for k, (rate, by) in expected.items()}
    for domain in expected:
        assert "**" in table["base"][domain] + table["twin"][domain]
    assert run("report", *pivot, "-f", "latex")[1].count("textbf") >= 4
    rows = entrolab.load_results(by="domain").query("model == 'deep/folder/worse'")
    assert dict(zip(rows.domain, rows.bits_per_byte, strict=True)) == pytest.approx(
        {domain: expected[domain][0] for domain in DOMAINS}, 1e-6
    )


def test_bold_marks_the_best_and_those_that_a_paired_test_cannot_tell_from_it():
    train, test = (np.random.default_rng(n).integers(0, 2, n) for n in (50_000, 5_000))
    corpus = corpus_of(
        train="".join(["ab", "ac"][i] for i in train), test="".join(["ab", "ac"][i] for i in test)
    )
    rows = entrolab.estimate(corpus, KneserNey(orders=[1, 2, 3, 4, 5, 30]))
    best = rows.loc[[rows.bits.idxmin()]]
    tied = {
        str(rows.order[i])
        for i in rows.index
        if not entrolab.compare(rows.loc[[i]], best).is_significant
    }
    table = cells(entrolab.report(rows, index="order", columns="corpus"))
    assert {order.split()[-1] for order, line in table.items() if "**" in line["sample"]} == tied
    assert 1 < len(tied) <= 4  # The source is of order 2, so higher ones differ only by chance.


def test_languages_by_estimator_in_total_bits_and_as_a_ratio(run):
    Path("texts").mkdir()
    for name, n_words in (("eng", 300), ("fin", 500)):
        Path(f"texts/{name}.txt").write_text(prose(n_words, n_words))
    assert (
        run(
            "-m",
            "corpus.path=glob(texts)",
            "estimator=compressor,kneser_ney",
            "estimator.orders=[3]",
        )[0]
        == 0
    )
    bits = entrolab.load_results().set_index(["estimator", "corpus"]).bits
    pivot = ["report", "--index", "corpus", "--columns", "estimator", "--value", "bits"]
    table = cells(run(*pivot, "-f", "markdown")[1])
    [header] = [name for name in table["fin.txt"] if name.startswith("compressor")]
    assert table["fin.txt"][header].startswith(f"{bits['compressor', 'fin.txt']:,.0f}")
    sheet = csv.DictReader(io.StringIO(run(*pivot, "--relative-to", "eng.txt", "-f", "csv")[1]))
    ratios = {(line["method"].split()[0], line["text"]): float(line["ratio"]) for line in sheet}
    assert ratios == pytest.approx({key: b / bits[key[0], "eng.txt"] for key, b in bits.items()})
    assert "Did you mean eng.txt" in run(*pivot, "--relative-to", "en.txt")[2]


@pytest.mark.parametrize(
    ("end", "value", "factor", "tolerance"),
    [("ε", "bits_per_byte", 1 / 2, 1e-9), (" ", "bits_per_word", 5, 0.3)],
)
def test_intervals_and_differences_in_bytes_and_words(end, value, factor, tolerance):
    """A letter is two bytes and a word five characters, though blocks may end inside one."""
    letters = np.random.default_rng(0).choice(list("αβγδ"), (2, 3000, 4), p=[0.6, 0.2, 0.1, 0.1])
    train, test = ("".join("".join(word) + end for word in words) for words in letters)
    rows = entrolab.estimate(corpus_of(train=train, test=test), KneserNey("char", [1, 5]))
    ends = entrolab.intervals(rows, value)
    assert ((ends.ci_high + ends.ci_low) / 2).tolist() == pytest.approx(rows[value].tolist())
    width = factor * (rows.ci_high - rows.ci_low)[1]
    assert (ends.ci_high - ends.ci_low)[1] == pytest.approx(width, rel=tolerance)
    found = entrolab.compare(rows.loc[[0]], rows.loc[[1]], value)
    difference = factor * (rows.bits_per_char[0] - rows.bits_per_char[1])
    assert (found.ci_low + found.ci_high) / 2 == pytest.approx(difference)
    [line] = plots.orders(rows, value).axes[0].lines
    assert line.get_ydata().tolist() == rows[value].tolist()


def test_a_pattern_sweeps_checkpoints_in_order_and_lines_draws_their_curve(run):
    for step in (1000, 20, 300):
        tiny_models.save(f"run2/checkpoint-{step}", "gpt2", edit=scaled(step / 300))
    words = ["corpus.path=mix.jsonl", "estimator=transformer", "estimator.model=run2/checkpoint-*"]
    assert run("-m", *words)[0] == 0
    rows = entrolab.load_results()
    assert rows.step.tolist() == [20, 300, 1000]
    assert rows.model.tolist() == [f"run2/checkpoint-{step}" for step in (20, 300, 1000)]
    [line] = plots.lines(rows, "step", "bits_per_byte").axes[0].lines
    assert line.get_xydata().tolist() == rows[["step", "bits_per_byte"]].values.tolist()
    assert len(plots.lines(entrolab.load_results(by="domain"), "step").axes) == 3
    assert run("report", "--plot", "lines", "--x", "step")[0] == 0
    assert "Nothing matches" in run("-m", *words[:2], "estimator.model=run3/*")[2]


@given(st.sets(st.integers(0, 10**7), min_size=1, max_size=6))
def test_any_steps_come_in_numeric_order(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("run")
    for step in steps:
        (folder / f"v2-step{step}").mkdir()
    labels = [job[0] for job in swept_paths("estimator.model", f"{folder}/v2-*")]
    assert labels == [f"++labels.step={step}" for step in sorted(steps)]


def test_sixteen_corpora_fit_a_page_on_shared_axes():
    corpora = (corpus_of(train=prose(300, i), test=prose(90, -i)) for i in range(1, 17))
    rows = pd.concat(
        entrolab.estimate(corpus, KneserNey(orders=[1, 2])).assign(corpus=f"text {i}")
        for i, corpus in enumerate(corpora)
    )
    for figure in (plots.orders(rows), plots.bounds(rows), plots.context_length(rows)):
        assert len(figure.axes) == 16
        assert all(axes.has_data() for axes in figure.axes)
        assert len({(*axes.get_xlim(), *axes.get_ylim()) for axes in figure.axes}) == 1
        assert (figure.get_size_inches() <= (7, 9)).all()


@pytest.mark.parametrize("by", ["document", "word"])
def test_surprisal_is_the_same_in_each_file_format(run, by):
    words = ["surprisal", "corpus.path=mix.jsonl", "estimator=kneser_ney", "estimator.orders=[2]"]
    readers = {
        "parquet": pd.read_parquet,
        "csv": pd.read_csv,
        "tsv": lambda path: pd.read_csv(path, sep="\t"),
        "jsonl": lambda path: pd.read_json(path, lines=True),
    }
    for suffix, read in readers.items():
        assert run(*words, "--by", by, "-o", f"out.{suffix}")[0] == 0
        found, expected = read(f"out.{suffix}"), pd.read_parquet("out.parquet")
        assert found.bits.tolist() == pytest.approx(expected.bits.tolist())
        assert found.document.tolist() == expected.document.tolist()
    assert "The choices are" in run(*words, "-o", "out.docx")[2]


def test_an_exported_study_gives_the_same_rows_elsewhere_and_refuses_other_data(run, monkeypatch):
    tiny_models.save("here/model", "gpt2")
    shutil.copy("book.txt", "here/My book (1).txt")
    shutil.copytree("here", "there")
    monkeypatch.chdir("here")
    words = ["corpus.path=My book (1).txt", "labels.note='a, b'", "estimator.orders=[2,3]"]
    assert run("-m", *words, "estimator=kneser_ney,transformer", "estimator.model=model")[0] == 0
    assert run("corpus=markov", "corpus.length=500", "alphabet=raw", "estimator=compressor")[0] == 0
    assert run("export", "results/runs", "-o", "../there/paper.yaml")[0] == 0
    columns = ["corpus", "estimator", "order", "note", "signature", "bits", "ci_low"]
    expected, table = entrolab.load_results()[columns], run("report", "-f", "latex")[1]

    monkeypatch.chdir("../there")
    assert run("experiment=paper.yaml")[0] == 0
    pd.testing.assert_frame_equal(entrolab.load_results()[columns], expected)
    assert run("report", "-f", "latex")[1] == table

    tiny_models.save("model", "gpt2", edit=scaled(2))
    status, out, _ = run("experiment=paper.yaml", "results_dir=other model")
    assert (status, out.count("failed: This is not what the study measured")) == (1, 1)
    Path("My book (1).txt").write_text(prose(1500) + ".")
    assert run("experiment=paper.yaml", "results_dir=other text")[0] == 1
    assert entrolab.load_results("other text").status.tolist() == ["failed", "failed", "ok"]


def test_pinning_the_commit_that_was_used_is_the_same_job(run, hub):
    Path("line.txt").write_text("A short line.")
    words = ["corpus.path=line.txt", "estimator=transformer"]
    assert run(*words, f"estimator.model={hub('distilbert/distilgpt2')}")[0] == 0
    assert run("export", "-o", "paper.yaml")[0] == 0
    [job] = yaml.safe_load(Path("paper.yaml").read_text())["jobs"]
    assert any(re.fullmatch("estimator.model_revision='?[0-9a-f]{40}'?", word) for word in job)
    assert "skipped" in run("experiment=paper.yaml")[2]
    assert entrolab.load_results().status.tolist() == ["ok"]


@pytest.mark.parametrize("format", ["latex", "markdown", "html"])
def test_a_report_is_signed_by_its_jobs_in_any_order(format):
    def signature(*texts):
        rows = pd.concat(entrolab.estimate(corpus_of(all=text), Compressor()) for text in texts)
        [found] = re.findall(r"entrolab [\d.]+, signature (\w{10})", entrolab.report(rows, format))
        return found

    assert signature("abab", "cd") == signature("cd", "abab") != signature("abab", "ce")


def test_the_manuals_callback_logs_each_row_to_mlflow(run, monkeypatch, tmp_path):
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    example = Path(__file__).parents[1] / "docs/example"
    assert (example / "tracking.py").read_text() in (example / "../running.md").read_text()
    words = ["-m", "-cd", example, "+hydra.callbacks.mlflow._target_=tracking.ToMLflow"]
    words += ["corpus.path=book.txt,absent.txt", "estimator=kneser_ney", "estimator.orders=[2,3]"]
    assert run(*words)[0] == 1
    logged = mlflow.search_runs().sort_values("params.order")
    rows = entrolab.load_results().query("status == 'ok'")
    assert logged["metrics.bits_per_byte"].tolist() == rows.bits_per_byte.tolist()
    assert logged["params.signature"].tolist() == rows.signature.tolist()
