import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from pages import read_page

from pinnrun.cli.main import main
from pinnrun.results import summary
from pinnrun.results.escaping import latex_text, markdown_text
from pinnrun.runner.sweep import Member, Sweep

AWKWARD = "[=a|b] *c* _d_ <b>&amp; 5% $x^2$ #1 ~{\\input} `q` -- λ é 熱\nnext"


def run(folder, error=1.0, verdict="trusted", status="finished", coverage=1, pinned=(), **config):
    Path(folder).mkdir(parents=True)
    config = {"problem": {"name": "heat"}, "seed": 0, "sampler": {"name": "grid", "points": 64}} | config
    metrics = {
        "status": status,
        "errors": {"u": {"rel_l2": error, "max": error, "coverage": coverage}},
        "outputs": {"peak": 10 * error},
        "verdict": {"status": verdict, "estimated_error": {"u": 2 * error}},
    }
    Path(folder, "config.yaml").write_text(yaml.safe_dump(config | {"pinned": list(pinned)}))
    Path(folder, "metrics.json").write_text(json.dumps(metrics))
    return str(folder)


def points(count, name="grid"):
    return {"name": name, "points": count}


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # Figures take most of the time, and have tests of their own.
    monkeypatch.setattr(summary, "trends", lambda *_: {})

    def call(runs, over="seed", expect=0):
        status, said = main(["compare", *runs, "--over", over, "--out", "out"]), capsys.readouterr()
        assert status == expect, said.err
        if status:
            return said.err
        with Path("out/medians.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file)), said.out

    return call


def spread(row, name):
    return [float(row[f"{name}.{part}"] or "inf") for part in ("median", "min", "max", "count")]


def test_each_setting_has_its_median_and_range_in_every_format(compare):
    rows, printed = compare(
        [
            run(f"{count}-{seed}", error / count, seed=seed, sampler=points(count), figures=bool(seed))
            for count in (1, 100)
            for seed, error in enumerate([1, 9, 2])
        ]
    )
    assert [(row["sampler.points"], row["seed"], row["runs.trusted"]) for row in rows] == [
        ("1", "0; 1; 2", "3"),
        ("100", "0; 1; 2", "3"),
    ]
    assert [spread(row, "error.u") for row in rows] == [[2, 1, 9, 3], [0.02, 0.01, 0.09, 3]]
    for text in (printed, Path("out/medians.md").read_text(encoding="utf-8"), read_page(Path("out/report.html")).text):
        assert "2.00e-02 [1.00e-02, 9.00e-02]" in text
    assert r"$2.00{\times}10^{-2}$ [$1.00{\times}10^{-2}$, " in Path("out/medians.tex").read_text()


@pytest.mark.parametrize(
    ("broken", "error"),
    [
        ({"status": "failed"}, [3, 1, 3, 2]),
        ({"status": "interrupted"}, [3, 1, 3, 2]),
        ({"verdict": "unreliable", "coverage": 0.5}, [3, 1, 3, 2]),
        ({"verdict": "unreliable"}, [1, 0.1, 3, 3]),
    ],
)
def test_a_run_that_broke_down_never_improves_a_median(compare, broken, error):
    (row,), printed = compare([run("a", 1), run("b", 3, seed=1), run("c", 0.1, seed=2, **broken)])
    assert spread(row, "error.u") == error
    assert spread(row, "estimated_error.u") == [6, 2, 6, 2]
    assert spread(row, "output.peak") == [20, 10, 30, 2]
    assert row[f"runs.{broken.get('status', 'unreliable')}"] == "1"
    assert "6.00e+00 [2.00e+00, 6.00e+00] (2 of 3)" in printed


def test_there_is_no_median_where_half_are_missing_and_a_lost_run_is_counted(compare):
    Path("lost").mkdir()
    Path("lost/metrics.json").write_text("{")
    (row, lost), printed = compare([run("a"), run("b", seed=1, status="failed"), "lost"])
    assert (row["error.u.median"], row["error.u.min"], lost["runs.unreadable"]) == ("", "1.0", "1")
    assert "whose median lacks them" in printed


def test_a_run_or_a_seed_given_twice_counts_once(compare):
    runs = [run("failed", status="failed"), run("a", 1), run("b", 3, seed=1), run("again", 1e-9, seed=1), "b/../a"]
    (row,), printed = compare(runs)
    assert (row["runs"], spread(row, "error.u")) == ("2", [2, 1, 3, 2])
    assert "same settings and seed: failed, again." in printed


def test_an_experiments_labels_name_the_rows_and_problems_stay_apart(compare):
    members = []
    for name, problem in (("grid", "heat"), ("focused", "heat"), ("alone", "wave")):
        for seed in (0, 1):
            run(f"all/{name}{seed}", seed=seed, sampler=points(64, name), problem={"name": problem})
            members.append(Member(f"{name}{seed}", "", f"{name} seed={seed}"))
    Sweep(Path("all"), tuple(members)).write()
    rows, printed = compare([str(Path("all/grid0").absolute()), "all"])
    assert [(row["problem"], row["run"], row["runs"]) for row in rows] == [
        ("heat", "grid", "2"),
        ("heat", "focused", "2"),
        ("wave", "alone", "2"),
    ]
    assert "sampler" not in printed
    assert Path("out/medians.tex").read_text().count(r"\begin{tabular}") == 2


def test_an_option_takes_its_defaults_along_but_not_what_was_set(compare):
    assert "also differ in: sampler.points" in compare(
        [run("c", sampler=points(1), pinned=["sampler.points"]), run("d", sampler=points(2, "focused"))], "sampler", 2
    )
    (row,), _ = compare([run("a", sampler=points(1)), run("b", seed=1, sampler=points(2, "focused"))], "sampler,seed")
    assert row["sampler"] == "grid; focused"


@pytest.mark.parametrize(
    ("over", "said"),
    [
        ("sed", "Did you mean seed?"),
        ("points", "Did you mean sampler.points?"),
        ("sampler", "same in every run of a problem. The runs differ in: sampler.points, seed."),
        ("seed", "They also differ in: sampler.points."),
        ("problem", "a table of its own"),
        ("seed,", "name a key"),
    ],
)
def test_a_key_that_makes_no_rows_is_refused(compare, over, said):
    assert said in compare([run("a"), run("b", seed=1, sampler=points(1))], over, expect=2)
    assert not Path("out").exists()


def test_text_is_escaped():
    assert markdown_text("a|b <i> *c* _d_ max_error\n[e](f)") == r"a\|b \<i\> \*c\* \_d\_ max_error \[e\](f)"
    assert latex_text("[5%] a_b & λ--é 熱\n\\x") == r"{[}5\%{]} a\_b \& $\lambda$-{}-\'{e} U+71B1 \texttt{\char92}x"


def test_users_text_stays_text_and_the_latex_compiles(compare):
    runs = [
        run(f"{number}-{seed}", seed=seed, problem={"name": AWKWARD, "description": text})
        for number, text in enumerate([AWKWARD, "=1+1"])
        for seed in (0, 1)
    ]
    rows, _ = compare(runs)
    assert [row["problem.description"] for row in rows] == [AWKWARD, "'=1+1"]
    lines = Path("out/medians.md").read_text(encoding="utf-8").replace(r"\|", "").splitlines()
    assert [line.count("|") for line in lines if "|" in line] == [7] * 4
    assert "b" not in read_page(Path("out/report.html")).tags
    assert Path("out/medians.tex").read_bytes().isascii()
    if shutil.which("pdflatex"):
        Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{out/medians}\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"], check=True, timeout=60)
