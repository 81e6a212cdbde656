"""What `fit` and `demo` leave behind: the files, and a few lines on the terminal."""

import json
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from uuid import uuid4

import numpy as np

from causal_ppl.errors import InputError
from causal_ppl.evidence.files.text import write_csv
from causal_ppl.evidence.knowledge import Evidence
from causal_ppl.evidence.relation import Relation
from causal_ppl.methods import is_ours
from causal_ppl.report import effects, exports, findings, page, words
from causal_ppl.results import verdict
from causal_ppl.results.effects.question import ends
from causal_ppl.results.result import Result
from causal_ppl.results.storage import writer
from causal_ppl.results.storage.atomic import atomic, clear_abandoned
from causal_ppl.results.storage.plain import plain
from causal_ppl.results.view import view

RESULT, EFFECTS, REPORT = "result.nc", "effects.csv", "report.html"
_POSTERIORS = ("mcmc", "robust", "exact", "numpyro")


def checked_folder(out: str, *, inputs: Iterable[str] = (), with_effects: bool = False) -> Path:
    """The output folder, once it is known that the files can be written there. Nothing is created yet."""
    if not out:
        raise InputError("--out is empty. Give the name of a folder.")
    folder = Path(out).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists() or path.is_symlink())
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    read = [path for name in inputs if (path := Path(name).expanduser()).exists()]
    for path in (folder / name for name in [*_FILES, *[EFFECTS] * with_effects]):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: there is a folder of that name.")
        if path.exists() and any(map(path.samefile, read)):
            raise InputError(f"The output would replace the input file {path}. Choose another folder with --out.")
    return folder


def check_checkpoint(path: object, folder: Path) -> None:
    written = [(folder / name).resolve() for name in (*_FILES, EFFECTS)]
    if isinstance(path, str) and Path(path).expanduser().resolve() in written:
        raise InputError(f"The output would replace the checkpoint {path}. Give it another name, such as run.nc.")


def check_effects(pairs: list[list[str]], evidence: Evidence, method: str) -> None:
    """What would otherwise come to light only after the run."""
    if pairs and isinstance(evidence, Relation):
        raise InputError("--effect is for a table of measurements, and this is a relation. Leave it out.")
    if pairs and is_ours(method) and method not in _POSTERIORS:
        raise InputError(f"--effect needs a posterior, which method {method!r} does not give. Use mcmc or robust.")
    for pair in pairs:
        ends(evidence.names, *pair)


def _edges(result: Result, path: Path) -> None:
    write_csv(findings.edge_table(result), path)


def _classes(result: Result, path: Path) -> None:
    confidence = getattr(result, "confidence", np.nan)  # A search has none.
    table = result.classes.to_frame().assign(confidence=confidence).reset_index()
    if sides := findings.class_sides(result):
        table = table.assign(node=view(result).labels, side=table["class"].map(sides))
    write_csv(table, path)


def _summary(result: Result, path: Path) -> None:
    relation, diagnosis = view(result).relation, view(result).diagnosis
    content = {
        "method": result.method,
        "kind": result.kind,
        "nodes": len(result.names),
        "types": getattr(result, "types", None),
        "relation": relation and relation.kind,
        "unlisted": relation and relation.unlisted,
        "seed": result.settings.get("seed"),
        "settings": result.settings,
        "versions": findings.versions(),
        "seconds": result.seconds,
        "complete": result.complete,
        "converged": result.converged,
        "diagnostics": diagnosis and asdict(diagnosis),
        "checks": None if view(result).checks is None else result.checks.to_dict("records"),
        "log_score": getattr(result, "log_score", None),
        "details": result.details,
        "notices": result.notices,
    }
    path.write_text(json.dumps(plain(content), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


_WRITERS: dict[str, Callable[[Result, Path], object]] = {
    "edges.csv": _edges,
    "classes.csv": _classes,
    "summary.json": _summary,
    "graph.graphml": exports.graphml,
}
_FILES = (RESULT, *_WRITERS, REPORT)


def noted(result: Result) -> Result:
    """The result, with a notice if its files will leave pairs out."""
    if len(result.names) <= findings.ALL_PAIRS_UP_TO:
        return result
    which = "pairs of nonzero probability" if view(result).relation is None else "listed pairs"
    notice = (
        f"With more than {findings.ALL_PAIRS_UP_TO:,} nodes, edges.csv and graph.graphml cover only the {which}."
        " For any other, load result.nc and call predict."
    )
    return replace(result, notices=(*result.notices, notice))


def keep(result: Result, folder: Path) -> None:
    """Save the result before anything is made from it. It is the one file that takes long to get again."""
    try:
        _save(result, folder)
    except KeyboardInterrupt:  # A second Ctrl-C gives up.
        _save(result, folder)
        raise


def _save(result: Result, folder: Path) -> None:
    content = writer.encoded(result)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with atomic(folder / RESULT) as scratch:
            scratch.write_bytes(content)
            for name in _earlier_files(folder):  # The folder never mixes the files of two runs.
                (folder / name).unlink(missing_ok=True)
                clear_abandoned(folder / name)
    except OSError as error:
        raise InputError(f"Cannot write {folder / RESULT}: {error.strerror}. {_rescue(content)}") from error


def _earlier_files(folder: Path) -> list[str]:
    """An effects.csv with other columns is the user's own."""
    path, header = folder / EFFECTS, ",".join(effects.COLUMNS).encode()
    return [*_WRITERS, REPORT, *[EFFECTS] * (path.is_file() and header in path.read_bytes()[:200])]


def _rescue(content: memoryview) -> str:
    try:
        spare = Path(tempfile.gettempdir(), f"causal-ppl-{uuid4().hex[:8]}.nc")
        with atomic(spare) as scratch:
            scratch.write_bytes(content)
    except OSError:
        return "The folder for temporary files could not take the result either."
    return f"The result was saved as {spare} instead; causal_ppl.load opens it."


def write(result: Result, folder: Path, asked: Sequence[effects.Effect] = ()) -> str:
    """Write the files that go with a result that `keep` has saved, and say what was written."""
    writers = {name: own for name, own in _WRITERS.items() if name != "classes.csv" or hasattr(result, "classes")}
    if asked:
        writers[EFFECTS] = lambda _, path: write_csv(effects.table(asked), path)
    writers[REPORT] = lambda _, path: path.write_text(page.render(result, asked), encoding="utf-8")
    for name, write_one in writers.items():
        try:
            with atomic(folder / name) as scratch:
                write_one(result, scratch)
        except OSError as error:
            raise InputError(
                f"Cannot write {folder / name}: {error.strerror}. The whole result is kept in {folder / RESULT}."
            ) from error
    return f"\nWrote {', '.join([RESULT, *writers])} to {folder}.\nOpen {folder / REPORT}"


def opening(evidence: Evidence) -> str:
    """What was read, and whatever is worth stopping the run for."""
    hopeless = isinstance(evidence, Relation) and verdict.lacks_absences(evidence)
    return "\n".join(
        [textwrap.fill(verdict.NO_ABSENCES, 110, break_on_hyphens=False)] * hopeless + [f"Read {evidence!r}."]
    )


def summary(result: Result, asked: Sequence[effects.Effect] = ()) -> str:
    def item(text: str) -> str:
        return textwrap.fill(text, 110, initial_indent="  ", subsequent_indent="    ")

    lines = [textwrap.fill(text, 110) for text in (words.headline(result), *(v.text for v in words.verdicts(result)))]
    for effect in asked:
        lines += [f"\nThe effect of {effect.cause!r} on {effect.outcome!r}:", *map(item, effect.lines())]
    for found in view(result).checks or ():
        sentence, pasted = words.parted(found.remedy)
        lines += [f"\n{found.check.capitalize()}:", item(found.finding), item(sentence)]
        lines.append(textwrap.indent(pasted, 6 * " "))
    for title, items in (*words.theory(result).items(), ("Notices", words.notices(result))):
        lines += [f"\n{title}:", *map(item, items)] if items else []
    return "\n".join(lines)
