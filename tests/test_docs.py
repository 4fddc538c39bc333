"""The manual's shell examples, links and paths. Its Python examples run as doctests."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from numahac.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(language):
    fenced = rf"(?ms)^```{language}\n(.*?)^```"
    return [block for text in PAGES.values() for block in re.findall(fenced, text)]


def commands(start):
    """Return the words of the shell examples that begin so, up to any redirection."""
    lines = "".join(blocks("sh")).replace("\\\n", "").splitlines()
    chosen = (line.removeprefix(start) for line in lines if line.startswith(start))
    return [shlex.split(line.partition(" > ")[0], comments=True) for line in chosen]


def write_input(path):
    points = np.random.default_rng(0).normal(size=(20, 6))
    names = [f"p{row}" for row in range(len(points))]
    if path.suffix == ".parquet":
        pd.DataFrame({"text": names, "vector": list(points)}).to_parquet(path)
    elif path.suffix == ".npy":
        np.save(path, points)
    elif path.suffix == ".dist":
        rows = pd.DataFrame(cdist(points, points), names).to_csv(sep=" ", header=False)
        path.write_text(f"{len(points)}\n{rows}")
    else:
        table = pd.DataFrame(points, names, list("abcdef"))
        table.to_csv(path, sep={".csv": ",", ".tsv": "\t"}[path.suffix])


ON_THIS_MACHINE = [words for words in commands("numahac cluster ") if "--scheduler" not in words]


@pytest.mark.parametrize("words", ON_THIS_MACHINE, ids=" ".join)
def test_a_command_writes_every_file_that_it_names(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_input(Path(words[0]))
    assert main(["cluster", *words]) == 0, capsys.readouterr().err
    assert all(Path(word).stat().st_size for word in words if re.search(r"\.[a-z]+$", word))


@pytest.mark.parametrize("session", blocks("console"), ids=lambda session: session.split("\n")[0])
def test_a_session_prints_what_it_shows(session, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", session):
        program, *words = shlex.split(command)
        if program == "cat":
            Path(*words).write_text(shown)
            continue
        assert (program, main(words)) == ("numahac", 0)
        out, err = capsys.readouterr()
        printed = re.sub(r"numahac: compiling.*\n", "", err) + out
        assert re.sub(r"[\d.]+ s\b", "", printed) == re.sub(r"[\d.]+ s\b", "", shown)


BENCHMARKS = commands("tools/run python -m benchmarks.")


@pytest.mark.parametrize("module", sorted({words[0] for words in BENCHMARKS}))
def test_a_benchmark_has_the_flags_that_are_shown(module):
    asked = [sys.executable, "-m", f"benchmarks.{module}", "--help"]
    usage = subprocess.check_output(asked, cwd=ROOT, text=True)
    shown = {word for words in BENCHMARKS if words[0] == module for word in words}
    assert {word for word in shown if word.startswith("--")} <= set(re.findall(r"--[\w-]+", usage))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", PAGES[page])
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for name in re.findall(r"`(\w[\w/]*(?:\.py|/))`", PAGES[page]):
        assert (ROOT / name).exists() or (ROOT / "numahac" / name).exists()
