import csv
import hashlib
import io
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import naive
import numpy as np
import pytest
import tiny_models
from markdown_it import MarkdownIt
from matplotlib.image import imread
from texts import corpus_of, prose

import entrolab
from entrolab.estimators import KneserNey, Shannon, Transformer
from entrolab.reports import PLOT_NAMES, plots

HOSTILE = "=1+1 <script>x</script> | *a* _b_ [c](d) \\input{e} $&%#^~ -- é 三"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("records")
    corpus = replace(corpus_of(train=prose(3000), test=prose(300, seed=1)), name=HOSTILE)
    entrolab.estimate(corpus, Shannon(max_order=4), folder)
    for fraction in (0.1, 1):
        entrolab.estimate(
            replace(corpus, train_fraction=fraction), KneserNey(orders=[1, 3]), folder
        )
    for window in (8, 16):
        entrolab.estimate(corpus, Transformer(tiny_model, window=window, stride=8), folder)
    return folder


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts, self.rows = [], [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.texts.append(data)
        if self.tags and self.tags[-1][0] in ("td", "th") and data.strip():
            self.rows[-1][-1] += data


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_page_shows_names_as_text_and_marks_the_tightest_bound(run, folder, format):
    out = run("report", folder, "--format", format)[1]
    page = Page(out if format == "html" else MarkdownIt().enable("table").render(out))
    assert f"{HOSTILE}, alphabet raw" in page.texts
    assert not {"script", "a", "em", "link"} & {tag for tag, _ in page.tags}
    assert all(a["src"].startswith("data:") for tag, a in page.tags if tag == "img")
    header, *body = page.rows
    assert {"kind", "95% interval", "train_fraction", "window"} <= set(header)
    assert "stride" not in header
    [marked] = [dict(zip(header, cells, strict=True)) for cells in body if "*" in cells]
    best = entrolab.load_results(folder).query("kind == 'held_out'").bits_per_char.min()
    assert marked["bits/char"] == f"{best:.4f}"


def test_csv_has_full_precision_and_no_formula(run, folder):
    rows = list(csv.DictReader(io.StringIO(run("report", folder, "--format", "csv")[1])))
    assert {row["corpus"] for row in rows} == {"'" + HOSTILE}
    assert [float(row["bits"]) for row in rows] == entrolab.load_results(folder).bits.tolist()
    assert [row["tightest"] for row in rows].count("True") == 1


def test_latex_compiles_and_keeps_names_as_text(run, folder, program):
    assert run("report", folder, "--standalone", "-o", "table.tex")[0] == 0
    command = [program("pdflatex"), "-halt-on-error", "-interaction=batchmode", "table.tex"]
    subprocess.run(command, check=True, capture_output=True)
    shown = subprocess.check_output([program("pdftotext"), "-layout", "table.pdf", "-"], text=True)
    for part in ("=1+1 <script>x</script> | *a*", "\\input{e} $&%#", "[U+4E09]", "95% interval"):
        assert part in shown


def test_published_figures_stand_beside_their_corpus_and_are_never_ranked():
    corpus = replace(corpus_of(train=prose(900), test=prose(90, seed=1)), name="ptb")
    results = entrolab.estimate(corpus, KneserNey("word", [2, 5]))
    [line] = [x for x in entrolab.report(results, "terminal", True).split("\n") if "141.2" in x]
    assert line.split() == "kneser_ney word 5 test published 141.2 Mikolov 2012 yes".split()  # noqa: SIM905
    assert "141.2" not in entrolab.report(results.assign(corpus="other"), published=True)


@pytest.mark.parametrize("name", PLOT_NAMES)
def test_each_plot_shows_its_data_in_each_format(run, folder, name, program):
    if name == "calibration":
        entrolab.estimate(entrolab.load_corpus("die", length=500), Shannon(), folder := "die")
    for suffix in ("png", "pdf", "svg"):
        assert run("report", folder, "--plot", name, "--x", "order", "-o", f"plot.{suffix}")[0] == 0
    pixels = imread("plot.png")[..., :3]
    assert (np.ptp(pixels, axis=2) > 0.3).sum() > 20  # Only data are drawn in colour.
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1  # Nothing runs over the edge.
    assert "#1f77b4" in Path("plot.svg").read_text()
    shown = subprocess.check_output([program("pdftotext"), "plot.pdf", "-"], text=True)
    assert "bits per character" in " ".join(shown.lower().split())


def test_the_training_curve_plots_the_rows(folder):
    results = entrolab.load_results(folder)
    rows = results.query("kind == 'held_out' and order == 3").sort_values("train_fraction")
    [line] = [x for x in plots.training_size(results).axes[0].lines if "order 3" in x.get_label()]
    assert line.get_ydata().tolist() == rows.bits_per_char.tolist()
    assert line.get_xdata() == pytest.approx(
        [len(prose(3000).encode()) * f for f in (0.1, 1)], 1e-3
    )


def test_the_one_pass_curve_is_the_mean_cost_at_each_position(tiny_model):
    text = prose(60).encode("ascii", "ignore")[:160]
    bits = naive.transformer_bits(tiny_models.load(tiny_model), text, tiny_models.END, 4, 4)
    results = entrolab.estimate(corpus_of(test=text), Transformer(tiny_model, window=4, stride=4))
    [line] = plots.one_pass(results).axes[0].lines
    assert line.get_xdata().tolist() == [0, 1, 2, 3]
    assert line.get_ydata() == pytest.approx([sum(bits[i::4]) / 40 for i in range(4)], abs=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["absent"], "no results folder"), (["."], "no records"), (["DIR", "-o", "a.png"], "--plot")],
)
def test_a_report_of_nothing_says_so(run, folder, words, message):
    status, out, err = run("report", *(folder if word == "DIR" else word for word in words))
    assert (status, out) == (2, "")
    assert message in err


def test_a_file_that_changed_between_runs_is_told_apart(tmp_path):
    for text, max_order in (("abab", 0), ("abab", 1), ("abcd", 0)):
        entrolab.estimate(corpus_of(all=text), Shannon(max_order=max_order), tmp_path)
    lines = entrolab.report(entrolab.load_results(tmp_path), "terminal").splitlines()[3:]
    lines = [line for line in lines if line.startswith("shannon")]
    digests = [hashlib.sha256(text).hexdigest()[:8] for text in (b"abab", b"abab", b"abcd")]
    assert sorted(line.split()[3] for line in lines) == sorted(digests)


@pytest.mark.parametrize(("width", "has_interval"), [(72, False), (100, True)])
def test_a_narrow_terminal_keeps_every_figure_whole(run, folder, monkeypatch, width, has_interval):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(width))
    out = run("report", folder)[1]
    body = [line for line in out.splitlines() if line.startswith(("shannon", "kneser", "transf"))]
    assert max(map(len, body)) <= width
    assert ("95% interval" in out) == has_interval
    assert all(f"{rate:.4f}" in out for rate in entrolab.load_results(folder).bits_per_char)
