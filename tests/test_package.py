import ast
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
INSTALLED_AS = {"entrolab": "entrolab"} | {
    folder: f"entrolab/{folder}" for folder in ("conf", "estimators", "experiments")
}
INSTALLED_AS["hydra_plugins"] = "hydra_plugins"  # Hydra looks for its plugins nowhere else.


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for folder in INSTALLED_AS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(command, cwd=copy, check=True, capture_output=True)
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_file_and_nothing_else(wheel):
    expected = {
        f"{target}/{file.relative_to(ROOT / folder).as_posix()}"
        for folder, target in INSTALLED_AS.items()
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".yaml", ".typed")
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_an_unwritable_install_runs_elsewhere_and_caches_its_kernels(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    for package in list((tmp_path / "site").rglob("__init__.py")):
        package.with_name("__pycache__").touch()  # Unlike a file mode, this stops root too.
    places = {"PYTHONPATH": tmp_path / "site", "HOME": tmp_path, "XDG_CACHE_HOME": tmp_path}
    environment = os.environ | places | {"NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-m", "entrolab.experiments", "estimator.max_order=1", "force=true"]
    first, second = (
        subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) for _ in "12"
    )
    assert "in_sample" in first
    assert "data saved" in first
    assert "data saved" not in second


def imports_of(source, package):
    """Absolute names, with each name of a `from` import, since it may be a module."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_relative_imports_are_seen():
    source = "def f():\n    from ...experiments import sweep\n    from ... import reports"
    found = list(imports_of(source, "entrolab.estimators.ngram"))
    assert found == ["entrolab.experiments.sweep", "entrolab.reports"]


HYDRA, COMPUTE = ("hydra", "omegaconf"), ("torch", "numba")
ESTIMATORS, EXPERIMENTS = (
    ("entrolab.estimators", "estimators"),
    ("entrolab.experiments", "experiments"),
)
DOWNSTREAM = ("entrolab.records", "entrolab.jobs", "entrolab.analysis", "entrolab.reports")


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("entrolab", (*HYDRA, *COMPUTE, *ESTIMATORS, *EXPERIMENTS)),
        ("estimators", (*HYDRA, *EXPERIMENTS)),
        ("experiments", (*COMPUTE, *ESTIMATORS)),
        ("entrolab/runtime", ("entrolab.corpora", *DOWNSTREAM)),
        ("entrolab/corpora", DOWNSTREAM),
        ("entrolab/records", ("entrolab.jobs", "entrolab.reports")),
        ("entrolab/jobs", ("entrolab.reports",)),
        ("entrolab/analysis", ("entrolab.reports",)),
    ],
)
def test_no_layer_imports_what_it_must_not(folder, forbidden):
    imported = set()
    for file in (ROOT / folder).rglob("*.py"):
        top, *inner = file.parent.relative_to(ROOT).parts
        package = ".".join([*INSTALLED_AS[top].split("/"), *inner])
        imported |= set(imports_of(file.read_text(), package))
    assert "entrolab.errors.EntrolabError" in imported
    assert not [
        name for name in imported if f"{name}.".startswith(tuple(f"{f}." for f in forbidden))
    ]
