"""`numahac cluster` from end to end."""

import csv
import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from Bio import Phylo
from scipy.cluster.hierarchy import linkage
from scipy.stats import zscore

import numahac

X = np.random.default_rng(0).normal(size=(12, 3)) * [1, 5, 20]
NAMES = list("abcdefghijkl")
SMALL = "name,x\na,0\nb,1\nc,5\n"
LABELS = "name,cluster\na,0\nb,0\nc,1\n"
DISTANCES = ",a,b,c\na,0,1,5\nb,1,0,4\nc,5,4,0\n"


def save(names, values=X):
    with open("in.csv", "w", encoding="utf-8", newline="") as file:
        rows = ([name, *row] for name, row in zip(names, values.tolist(), strict=True))
        csv.writer(file).writerows([["name", "x", "y", "z"], *rows])


@pytest.fixture(autouse=True)
def small(folder):
    (folder / "in.csv").write_text(SMALL)


@pytest.mark.parametrize("flags", ["--clusters 2", "--height 1", "--height 1 --labels -"])
def test_labels_go_to_stdout_and_the_account_to_stderr(cluster, flags):
    status, out, err = cluster(f"in.csv {flags}")
    assert (status, out) == (0, LABELS)
    for part in "3 rows x 1 column", "column 'name'", "ward linkage", "2, of sizes 2, 1":
        assert part in err


def test_no_flags_show_the_last_merges(cluster):
    status, out, err = cluster("in.csv")
    assert (status, out) == (0, "")
    assert "5.196, 1 (the last merges" in err


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("", (X, "ward")),
        ("--metric cosine", (X, "average", "cosine")),
        ("--method complete --metric manhattan", (X, "complete", "cityblock")),
        ("--standardize", (zscore(X), "ward")),
        ("--transpose", (X.T, "ward")),
        ("--transpose --standardize", (zscore(X.T), "ward")),
        ("--columns z x", (X[:, [2, 0]], "ward")),
        ("--engine matrix --workers 1 --memory-limit 1GB", (X, "ward")),
    ],
)
def test_the_tree_is_scipys(cluster, flags, arguments):
    save(NAMES)
    assert cluster(f"in.csv --linkage Z.npy {flags}")[:2] == (0, "")
    assert np.load("Z.npy") == pytest.approx(linkage(*arguments))


def test_standardizing_survives_constant_and_huge_columns(cluster):
    save(NAMES, X * [1e200, 1, 0] + [0, 0, 0.1])
    cluster("in.csv --standardize --linkage Z.npy")
    assert np.load("Z.npy") == pytest.approx(linkage(zscore(X[:, :2]), "ward"))


def test_a_sparse_file(cluster):
    kept = X * (abs(X) > 0.5)
    scipy.sparse.save_npz("in.npz", scipy.sparse.csc_array(kept))
    assert cluster("in.npz --metric cosine --linkage Z.npy")[0] == 0
    assert np.load("Z.npy") == pytest.approx(linkage(kept, "average", "cosine"))
    assert cluster("in.npz --transpose --linkage Z.npy")[0] == 0
    assert np.load("Z.npy") == pytest.approx(linkage(kept.T, "ward"))
    assert "would make the sparse matrix dense" in cluster("in.npz --standardize")[2]


def test_resources_reach_the_library(cluster, monkeypatch, layout):
    calls, run = [], numahac.run
    monkeypatch.setattr(numahac, "run", lambda y, *_, **how: calls.append(how) or run(y))
    Path("t.json").write_text(layout(1).to_json())
    cluster("in.csv --topology t.json --engine neighbors --memory-limit 1MB")
    assert calls == [
        {"engine": "neighbors", "topology": layout(1), "client": None, "memory_limit": 10**6}
    ]


def test_distances_give_every_output(cluster):
    Path("in.csv").write_text(DISTANCES)
    flags = "--labels l.csv --linkage Z.csv --newick t.nwk --plot p.png"
    assert cluster(f"in.csv --method average --clusters 2 {flags}")[:2] == (0, "")
    assert Path("l.csv").read_text() == LABELS
    assert Path("Z.csv").read_text() == "left,right,height,size\n0,1,1.0,2\n2,3,4.5,3\n"
    assert Phylo.read("t.nwk", "newick").distance("a", "c") == 4.5
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(os.listdir()) == ["Z.csv", "in.csv", "l.csv", "p.png", "t.nwk"]


@pytest.mark.parametrize(("points", "are_named"), [(1, True), (150, True), (151, False)])
def test_a_picture_names_as_many_points_as_can_be_read(cluster, points, are_named):
    names = [f"p{i}" for i in range(points)]
    save(names, np.random.default_rng(0).normal(size=(points, 3)))
    assert cluster("in.csv --plot p.svg")[0] == 0
    picture = Path("p.svg").read_text()
    assert all(f"<!-- {name} -->" in picture for name in names) == are_named


def test_names_stay_text(cluster):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(1)"]
    plain = ["$x^$", "-1.5", 'a "b", c', "O'Neil", "007", "東京", "a\rb", "a\nb"]
    save(formulas + plain)
    status, out, err = cluster("in.csv --clusters 1 --labels - --plot p.svg")
    written = [row[0] for row in csv.reader(io.StringIO(out, newline=""))]
    assert (status, written[1:]) == (0, [f"'{name}" for name in formulas] + plain)
    assert "<!-- $x^$ -->" in Path("p.svg").read_text()
    assert err.count("numahac: --plot") <= 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--labels out.csv", "--labels needs a cut"),
        ("--clusters 2 --labels in.csv", "in.csv: it is an input"),
        ("--clusters 2 --labels link.csv", "link.csv: it is an input"),
        ("--clusters 2 --labels out.xlsx", "plain text"),
        ("--clusters 2 --labels out --newick ./out", "two outputs"),
        ("--newick no/out", "no/out: its folder does not exist"),
        ("--newick .", "it is a folder"),
        ("--plot out.gif", "must end in .png or .svg or .pdf"),
        ("--linkage out", "must end in .npy or .csv"),
        ("--method best", "--method must be one of"),
        ("--metric best", "metric must be one of"),
        ("--method ward --metric cosine", "try --method average"),
        ("--distances --metric cosine", "give one of them"),
        ("--memory-limit lots", "--memory-limit must be"),
        ("--topology none.json", "none.json"),
        ("--clusters 0", "--clusters: '0' is not a whole number from 1"),
        ("--height nan", "--height: 'nan' is not a number"),
        ("--clusters 2 --height 1", "not allowed with"),
        ("--encoding rot13", "no known encoding"),
        ("--delimiter ab", "not one ASCII character"),
    ],
)
def test_bad_flags_are_one_line_before_anything_is_read(cluster, flags, message):
    os.link("in.csv", "link.csv")
    status, out, err = cluster(f"in.csv {flags}")
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert message in err
    assert sorted(os.listdir()) == ["in.csv", "link.csv"]
    assert Path("in.csv").read_text() == SMALL


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (SMALL, "--clusters 4", "--clusters 4 is more than the 3 points"),
        (SMALL, "--metric cosine", "row 'a' is"),
        (SMALL, "--distances", "3 rows and 1 column"),
        (SMALL.replace("b", '"b\nb"'), "--newick out", "line break"),
        (DISTANCES, "--standardize", "holds distances"),
        (DISTANCES.replace("5,4", "6,4"), "--distances", "('a', 'c') is 5.0 and ('c', 'a') is 6.0"),
    ],
)
def test_bad_input_is_named_in_the_files_terms(cluster, content, flags, message):
    Path("in.csv").write_text(content)
    status, out, err = cluster(f"in.csv {flags}")
    assert (status, out) == (1, "")
    assert message in err.splitlines()[-1]
    assert "Clustered" not in err


def test_a_full_disk_leaves_every_output_as_it_was(cluster, monkeypatch):
    write_bytes = Path.write_bytes

    def fill_up(path, content):
        write_bytes(path, content[:5])
        if path.name == "t.nwk":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("l.csv").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    status, _, err = cluster("in.csv --clusters 2 --labels l.csv --newick t.nwk")
    assert status == 1
    assert err.endswith("cannot write t.nwk: No space left on device\n")
    assert (Path("l.csv").read_text(), sorted(os.listdir())) == ("old", ["in.csv", "l.csv"])


def test_replacing_a_file_keeps_its_link_and_its_mode(cluster):
    Path("real.csv").touch(0o600)
    os.symlink("real.csv", "l.csv")
    cluster("in.csv --clusters 2 --labels l.csv")
    assert (Path("real.csv").read_text(), os.stat("real.csv").st_mode & 0o777) == (LABELS, 0o600)


def test_a_pipe_is_written_to_and_not_replaced(cluster):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        cluster("in.csv --clusters 2 --labels pipe")
        assert pipe.read() == LABELS


def test_redirected_input_is_not_overwritten(cluster, monkeypatch):
    with open("in.csv") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert "it is an input" in cluster("- --clusters 2 --labels in.csv")[2]


def test_a_missing_package_is_named_with_its_extra(cluster, monkeypatch):
    monkeypatch.delitem(sys.modules, "numahac.cli.reading.text", raising=False)
    monkeypatch.setitem(sys.modules, "chardet", None)
    message = "numahac: chardet is not installed; run: pip install 'numahac[cli]'\n"
    assert cluster("in.csv") == (1, "", message)


def test_a_pipeline_in_an_ascii_locale(child_environment):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        [sys.executable, "-m", "numahac", "cluster", "-", "--clusters", "2"],
        input=SMALL.replace("b", "東京").replace("x", "é").encode(),
        env=child_environment | ascii_only,
        capture_output=True,
        check=True,
    )
    assert done.stdout.decode() == LABELS.replace("b", "東京")


def test_other_commands_load_no_reader(child_environment):
    program = "import sys, numahac.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], env=child_environment)
    assert not {b"numba", b"pyarrow", b"pandas", b"chardet", b"matplotlib"} & set(loaded.split())
