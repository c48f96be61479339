"""Runs the commands and Python examples of each page, in order, in a folder of stand-ins."""

import gzip
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import tiny_models
from texts import prose

from entrolab.corpora import named
from entrolab.estimators.neural.training import recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_EARLIER_RUNS = ("reports.md", "results.md")
PAIR = "a b c a b c a b,c b a c b a c b"


def examples(page):
    """Python blocks as text, and commands as lists of words."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "python":
            yield block
        for line in re.findall(r"^entrolab (.*)", block.replace("\\\n", " "), re.M):
            if language != "python":
                yield shlex.split(line.replace("$SLURM_ARRAY_TASK_ID", "3"), comments=True)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder with a model's name is taken for that model."""
    folder = tmp_path_factory.mktemp("manual")
    for name in ("openai-community/gpt2", "distilbert/distilgpt2"):
        tiny_models.save(folder / name, "gpt2", max_position_embeddings=1024)
    tokenizer = tiny_models.byte_tokenizer()
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}</s>{% endfor %}"
    for name in ("HuggingFaceTB/SmolLM2-135M-Instruct", "checkpoint-500"):
        tiny_models.save(folder / name, "llama", tokenizer)
    tiny_models.save_quantisations(folder)
    for name, kind in (("google-bert/bert-base-cased", "bert"), ("google-t5/t5-small", "t5")):
        for part in tiny_models.of_words(kind):
            part.save_pretrained(folder / name)
    shutil.copytree(ROOT / "docs/example", folder / "docs/example")
    lines = prose(900).splitlines()
    rows = "".join(json.dumps({"text": t, "year": i % 2}) + "\n" for i, t in enumerate(lines))
    files = dict.fromkeys(["book.txt", "books/a.txt", "books/b.txt"], "\n\n".join(lines))
    files |= {
        "news.jsonl": rows,
        "old.jsonl": rows[rows.index("\n") :],
        "sentences.txt": "a b\nc\n",
    }
    files |= {"my_data_set/train.jsonl": rows, "pairs.csv": f"source,text\n{PAIR}\n"}
    files |= {"trials.csv": "rank,bet\n1,0.5\n2,0.1\n", "words.tsv": "the\t5\na\t2\n"}
    files["chats.jsonl"] = '{"messages": [{"role": "assistant", "content": "a"}]}'
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    (folder / "1gram-a.gz").write_bytes(gzip.compress(b"a\t1960\t4\t1\nan\t1970\t2\t1\n"))
    return folder


@pytest.mark.usefixtures("kenlm")
@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.name)
def test_the_examples_run(page, run, stand_ins, monkeypatch, tmp_path):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    shutil.copytree(stand_ins, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(
        named, "_read", lambda _, file, __: prose(900, file["path"]).replace("\n", "\n\n").encode()
    )
    monkeypatch.setitem(recipe.PRESETS, "cpu", replace(recipe.PRESETS["cpu"], layers=1, tokens=1))
    monkeypatch.setattr(
        "builtins.input", lambda p: "" if "bet" in p else "_etaoinshrabcdfgjklmpquvwxyz"
    )
    if page.name in NEEDS_EARLIER_RUNS:
        assert run("estimator=kneser_ney", "estimator.orders=[8,12]")[0] == 0
    names = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
        else:  # A cluster's jobs and a server's are only composed.
            is_remote = "submitit_slurm" in str(example) or "endpoint=" in str(example)
            status, out, err = run(*example, *["--cfg"] * is_remote)
            assert status == 0, (example, out, err)


def test_the_notebook_runs(monkeypatch):
    monkeypatch.chdir(ROOT / "docs")
    names = {}
    for cell in json.loads(Path("results.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(line for line in cell["source"] if not line.startswith("%")), names)
    assert isinstance(names["best"], pd.DataFrame)
    assert len(names["best"]) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
