from dataclasses import replace
from pathlib import Path

import pytest
import tiny_models
import yaml
from texts import prose

import entrolab
from entrolab.estimators.neural.training import recipe

ROOT = Path(__file__).parents[1]
STUDIES = sorted(path.stem for path in (ROOT / "experiments/experiment").glob("*.yaml"))
STORED = [study for study in STUDIES if (ROOT / "results" / study).is_dir()]


def config_of(study):
    return yaml.safe_load((ROOT / f"experiments/experiment/{study}.yaml").read_text())


@pytest.mark.usefixtures("kenlm")
@pytest.mark.parametrize("study", STUDIES)
def test_every_study_ends_in_its_table_and_plot(run, study, monkeypatch):
    """On stand-ins. A folder with a model's name is taken for that model."""
    for name in ("openai-community/gpt2", "distilbert/distilgpt2"):
        tiny_models.save(name, "gpt2", max_position_embeddings=1024)
    if study == "quantisation":
        tiny_models.save_quantisations(Path())
    monkeypatch.setitem(recipe.PRESETS, "cpu", replace(recipe.PRESETS["cpu"], layers=1, tokens=1))
    words = ["corpus=file"]
    for seed, split in enumerate(("train", "valid", "test")):
        Path(f"{split}.txt").write_text(prose(3000 if study == "gpt2_wikitext" else 600, seed))
        words.append(f"corpus.{split}={split}.txt")
    if study == "calibration":
        words = ["-m", "corpus.length=300,900", "corpus.test_length=500"]
    status, _, err = run(f"experiment={study}", *words)
    assert status == 0, err
    assert "bits/char" in Path(f"results/runs/{study}.md").read_text()
    plots = list(Path("results/runs").glob(f"{study}-*.png"))
    assert plots or "plots" not in config_of(study)


@pytest.mark.parametrize("study", STORED)
def test_stored_records_open_and_give_their_stored_table(study):
    """These were written by a released version, so this also guards the format."""
    folder = ROOT / "results" / study
    view = {key: value for key, value in config_of(study).items() if key in ("published", "value")}
    table = entrolab.report(entrolab.load_results(folder), "markdown", **view)
    assert sorted(table.splitlines()) == sorted((folder / f"{study}.md").read_text().splitlines())
