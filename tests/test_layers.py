"""Which way imports run, and who may look inside a result."""

import ast
import graphlib
import re
import tomllib
from pathlib import Path

import pytest

import causal_ppl as cp

ROOT = Path(__file__).parent.parent
# A module may import from its own layer and from earlier ones. "" is the package's `__init__`, which gathers the rest.
LAYERS = [
    "errors",
    "data",
    "graphs",
    "regression",
    "jit",
    "model",
    "checks",
    "causal",
    "results",
    "baselines",
    "inference",
    "methods",
    "report",
    "plot",
    "studies",
    "cli",
    "__main__",
    "",
]


def module_name(path):
    parts = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "__init__"]
    return ".".join(parts if parts[0] == "causal_ppl" else ["causal_ppl", *parts])


MODULES = {module_name(path): path for folder in ("causal_ppl", "baselines") for path in (ROOT / folder).rglob("*.py")}


def layer(module):
    return LAYERS.index(f"{module}.".split(".")[1])


def imported(source):
    """Our modules that the source imports anywhere, inside functions and for type checkers too."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "Imports are absolute."
            whole = [f"{node.module}.{alias.name}" for alias in node.names if alias.name != "__version__"]
            found |= {name if name in MODULES else node.module for name in whole}
    return found & MODULES.keys()


IMPORTS = {module: imported(path.read_text("utf-8")) for module, path in MODULES.items()}


@pytest.mark.parametrize(
    ("line", "module"),
    [
        ("from causal_ppl.report.page import write", "causal_ppl.report.page"),
        ("from causal_ppl.report import page", "causal_ppl.report.page"),
        ("import causal_ppl.report.page", "causal_ppl.report.page"),
        ("from causal_ppl import fit", "causal_ppl"),
    ],
)
def test_a_late_import_is_seen(line, module):
    assert imported(f"def late():\n    {line}") == {module}


def test_imports_run_from_later_layers_to_earlier_ones():
    assert [(module, other) for module in IMPORTS for other in IMPORTS[module] if layer(other) > layer(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == set(MODULES)


def test_only_results_reads_a_result_s_private_members():
    private = [
        name for name in {*dir(cp.Result), *cp.Result.__dataclass_fields__} if re.fullmatch(r"_[a-z].*[^_]", name)
    ]
    reading = re.compile(rf"(?<!self)\.({'|'.join(private)})\b")
    outside = [path for module, path in MODULES.items() if LAYERS[layer(module)] != "results"]
    outside += [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("causal_ppl/report/*.html")]
    assert "_dag_posterior" in private
    assert [(path.name, name) for path in outside for name in reading.findall(path.read_text("utf-8"))] == []


def test_every_folder_is_small_and_is_installed():
    folders = {module: path.parent for module, path in MODULES.items() if path.name == "__init__.py"}
    installed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert sorted(folders) == installed
    assert [module for module, folder in folders.items() if len(list(folder.glob("*.*"))) > 16] == []
