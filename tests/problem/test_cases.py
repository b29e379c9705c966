"""Several runs of one rig, in one problem."""

import numpy as np
import pytest
from problem_text import ROD, WALL, assert_refused, build, changed, notes_on

from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.problem.build import build_problem, restore_problem
from pinnrun.problem.describe import describe
from pinnrun.problem.numeric import evaluate
from pinnrun.problem.printing import written
from pinnrun.problem.tables import Table
from pinnrun.reference.reference import reference_for
from pinnrun.reference.synthetic import with_synthetic_data

BATCH = """
coordinates: {t: [0, 600]}
fields: [c]
parameters: {warmth: 1, boost: 2*warmth}
unknowns:
  k: {guess: 0.01, truth: 0.002}
  c0: {guess: warmth, truth: 3*warmth, per_case: true}
cases:
  cool:
  hot: {warmth: 2}
equations: {decay: c_t = -boost*k*c}
conditions: {initial: c = c0}
outputs: {life: 1/k, left: c(600)}
"""
LAB = BATCH + "observations:\n  lab: {source: lab.csv%s}\n"
ROWS = "case,t,c\nhot,0,6\ncool,10,3\nhot,20,5\n"


def residuals(problem):
    return {term.name: list(map(written, term.residuals)) for term in problem.terms}


def readings(problem):
    return {each.name: np.column_stack([each.points, each.values]).tolist() for each in problem.observations}


def test_each_case_has_its_fields_and_shares_the_unknowns():
    built = build(LAB % "", lab=ROWS)
    for problem in built, restore_problem(built.source):
        assert residuals(problem) == {
            "decay": ["2*k*c.cool + c_t.cool", "4*k*c.hot + c_t.hot"],
            "initial": ["-c0.cool + c.cool", "-c0.hot + c.hot"],
        }
        assert [(each.name, each.guess, each.truth) for each in problem.unknowns[1:]] == [
            ("c0.cool", 1, 3),
            ("c0.hot", 2, 6),
        ]
        assert list(problem.outputs) == ["life", "left.cool", "left.hot"]
        assert readings(problem) == {"lab.cool": [[10, 3]], "lab.hot": [[0, 6], [20, 5]]}
        assert problem.observations[1].row_name(1) == "lab.csv, row 4"
    assert all(each.truth is None for case in built.blind().cases for each in case.problem.unknowns)


@pytest.mark.parametrize(
    ("cases", "text"),
    [
        (("cool", "hot"), 'Batch,t,c\n" Hot ",0,6\nCOOL,10,3\nhot,20,5\n'),
        ((1, 2), "Batch;t;c\n2,0;0;6\n01;10;3\n2;20;5\n"),
        ((0.5, -15), "t,c,Batch\n0,6,-15.0\n10,3,.50\n20,5,-15\n"),
        (("none", "mean"), "Batch t c\nmean 0 6\nNone 10 3\nmean 20 5\n"),
    ],
)
def test_names_of_cases_as_they_are_saved(cases, text):
    problem = changed(changed(LAB % ", columns: {case: Batch}", "cool:", f"{cases[0]}:"), "hot:", f"{cases[1]}:")
    assert list(readings(build(problem, lab=text)).values()) == [[[10, 3]], [[0, 6], [20, 5]]]


@pytest.mark.parametrize("labels", [np.array(["hot", "cool", "hot"]), np.array([b"hot", b"cool", b"hot"])])
def test_cases_in_arrays(labels, tmp_path):
    np.savez(tmp_path / "lab.npz", case=labels, t=[0, 10, 20], c=[6, 3, 5])
    found = readings(build(changed(LAB % "", "lab.csv", str(tmp_path / "lab.npz"))))
    assert found == {"lab.cool": [[10, 3]], "lab.hot": [[0, 6], [20, 5]]}


def test_a_file_for_each_case_and_one_for_a_shared_unknown():
    text = LAB % ", case: Hot" + "  more: {source: more.csv, case: cool}\n  book: {source: book.csv, columns: [k]}"
    problem = build(text, lab=ROWS, more="t,c\n5,2\n", book="k\n0.003\n")
    assert [(each.name, each.labels, each.values.tolist()) for each in problem.observations] == [
        ("lab", ("c.hot",), [[6], [5]]),
        ("more", ("c.cool",), [[2]]),
        ("book", ("k",), [[0.003]]),
    ]


def test_a_sensor_may_be_missing_from_a_case():
    text = ROD + 'cases: [a, b]\nobservations: {lab: {source: lab.csv, columns: {"u(0.2, t)": A, "u(0.7, t)": B}}}'
    problem = build(text, lab="Case,t,A,B\na,0,1,2\nb,1,,4\n")
    assert readings(problem) == {"lab.a": [[0.2, 0, 1], [0.7, 0, 2]], "lab.b": [[0.7, 1, 4]]}


@pytest.mark.parametrize(
    ("cool", "hot", "start", "expected"),
    [
        ("2024-03-13 10:0%d", "2024-03-15 08:0%d", "", [[0, 60], [0, 60]]),
        ("10:0%d", "08:0%d", "", [[0, 60], [0, 60]]),
        ("2024-03-13 10:0%d", "2024-03-15 08:0%d", ", start: {hot: 2024-03-15 08:00}", [[0, 60], [60, 120]]),
    ],
)
def test_each_case_has_its_own_clock(cool, hot, start, expected):
    rows = "".join(
        f"{name},{stamp % minute},1\n" for name, stamp in (("cool", cool), ("hot", hot)) for minute in (1, 2)
    )
    problem = restore_problem(build(LAB % start, lab="case,t,c\n" + rows).source)
    assert [each.points[:, 0].tolist() for each in problem.observations] == expected


def boost_at(problem, time):
    tables = [each.atoms(Table).pop() for each in problem.terms[0].residuals]
    return [evaluate(problem, each, np.array([[time]]))[0] for each in tables]


def test_a_shared_log_is_read_from_each_cases_origin():
    text = changed(LAB % "", ", boost: 2*warmth", "") + "tables: {boost(t): {source: air.csv}}"
    air, lab = "t,boost\n2024-03-13,0\n2024-03-17,4\n", "case,t,c\ncool,2024-03-14,1\nhot,2024-03-16,1\n"
    built = build(text, air=air, lab=lab)
    for problem in built, restore_problem(built.source):
        assert boost_at(problem, 0) == pytest.approx([1, 3])


def test_a_table_for_each_case():
    text = changed(BATCH, ", boost: 2*warmth", "") + "tables:\n"
    rows = "Run,t,boost\ncool,0,1\ncool,600,1\nhot,0,2\nhot,600,4\n"
    one_file = text + "  boost(t): {source: a.csv, columns: {case: Run}}"
    assert boost_at(restore_problem(build(one_file, a=rows).source), 300) == pytest.approx([1, 3])
    assert_refused(changed(one_file, "  cool:", "  cool:\n  new:"), "new", "tables.boost(t)", "no rows", a=rows)
    two = (
        changed(text, "{warmth: 2}", "{boost: own}")
        + "  boost(t): {source: a.csv}\n  own(t): {source: b.csv, case: hot}"
    )
    assert boost_at(build(two, a="t,boost\n0,1\n600,1\n", b="t,own\n0,2\n600,4\n"), 300) == pytest.approx([1, 3])


def test_an_output_of_a_shared_table_is_reported_once():
    text = changed(BATCH, "life: 1/k", "life: air(k)") + "tables: {air(s): {source: air.csv}}"
    assert "life" in build(text, air="s,air\n0,1\n1,2\n").outputs


def test_a_case_with_no_readings_is_a_prediction():
    text = changed(LAB % "", "  cool:", "  cool:\n  new: {c0: 7}")
    problem = build(text, lab=ROWS)
    assert [each.name for each in problem.unknowns] == ["k", "c0.cool", "c0.hot"]
    assert "c.new - 7" in residuals(problem)["initial"]
    assert any("bears on its c0" in note for note in notes_on(changed(text, "{c0: 7}", ""), lab=ROWS))
    loose = changed(changed(LAB % "", "conditions: {initial: c = c0}", ""), "c(600)", "c0")
    assert_refused(loose, "in the case cool", "conditions", lab="case,t,c\nhot,0,1\n")


def test_an_unknown_needs_only_one_case_that_uses_it():
    problem = build(changed(BATCH, "cool:", "cool: {warmth: 0}").replace("c = c0", "c = warmth*c0"))
    assert [each.name for each in problem.unknowns] == ["k", "c0.hot"]


@pytest.mark.parametrize(
    "answer",
    [
        "exact: {c: c0*exp(-boost*k*t)}",
        "reference: solver",
        "reference: {source: true.csv}",
    ],
)
def test_synthetic_data_follow_each_cases_truth(answer):
    text = BATCH + answer + "\nobservations: {lab: {source: reference, synthetic: {points: 5}}}"
    rows = [f"{name},{t},{3 * w * np.exp(-0.004 * w * t)}\n" for name, w in (("cool", 1), ("hot", 2)) for t in range(9)]
    problem = build(text, true="case,t,c\n" + "".join(rows))
    reference = reference_for(problem)
    assert {"c.cool", "c.hot"} <= set(reference.names) and reference.numbers["c0.hot"] == 6
    for warmth, drawn in zip((1, 2), with_synthetic_data(problem, reference, 0).observations, strict=True):
        assert drawn.values == pytest.approx(3 * warmth * np.exp(-0.004 * warmth * drawn.points), rel=1e-5)


def test_regions_ansatz_and_complex_fields_follow_the_case():
    wall = build(
        changed(WALL, "{k: 3}", "{k: metal}") + "cases: {a: {metal: 3}, b: {metal: 5}}\nansatz: {T: metal*x*net}"
    )
    assert {each.name: values for each, values in wall.region_parameters.items()} == {
        "[region]": (0, 1),
        "k.a": (1, 3),
        "k.b": (1, 5),
    }
    assert written(wall.ansatz["T.b"]) == "5*net*x"
    wave = build(changed(ROD, "[u]", "{u: {complex: true}}") + "cases: {a: {k: i}, b: {k: 2*i}}")
    assert [each.name for each in wave.components] == ["u.a.re", "u.a.im", "u.b.re", "u.b.im"]
    assert "2*u_xx.b.im + u_t.b.re" in residuals(wave)["heat"]


def test_a_default_that_no_case_takes_is_pointed_out():
    assert notes_on(BATCH) == []
    (note,) = notes_on(changed(BATCH, "cool:", "cool: {warmth: 3}"))
    assert note.startswith("parameters.warmth")


def test_check_says_each_equation_once():
    text = describe(build(BATCH))
    assert text.count("c_t") == 1 and "c_t = -boost*k*c" in text and "hot   warmth = 2, boost = 4" in text


def test_overrides_change_and_add_cases(tmp_path):
    (tmp_path / "mine.yaml").write_text(changed(BATCH, "hot:", "2:"))
    words = [f"problem={tmp_path / 'mine.yaml'}", "problem.cases.2.warmth=5", "problem.cases.new.warmth=7"]
    problem = build_problem(compose(parse_overrides(words)).spec, "mine")
    assert {case.name: case.problem.parameters["boost"] for case in problem.cases} == {"cool": 2, "2": 10, "new": 14}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("{warmth: 2}", "{wramth: 2}", ["cases.hot.wramth", "warmth"]),
        ("{warmth: 2}", "{k: 2}", ["cases.hot.k", "per_case"]),
        ("{warmth: 2}", "{c: 2}", ["cases.hot.c", "field"]),
        ("{warmth: 2}", "{5: 2}", ["cases.hot.5", "name"]),
        ("{warmth: 2}", "2", ["cases.hot"]),
        ("warmth: 1, ", "", ["cases.cool", "warmth", "no value"]),
        ("[0, 600]", "[0, 600*boost]", ["cases.hot.warmth", "range"]),
        ("guess: 0.01", "guess: warmth", ["unknowns.k", "per_case"]),
        ("hot:", "Cool:", ["cases.Cool", "cool"]),
        ("hot:", "a/b:", ["cases.a/b", "name"]),
        ("  cool:\n", "".join(f"  run{each}:\n" for each in range(30)), ["cases", "31", "30"]),
        ("cases:\n  cool:\n  hot: {warmth: 2}", "", ["unknowns.c0.per_case", "cases"]),
        ("lab.csv", "lab.csv, case: warm", ["observations.lab.case", "warm"]),
        ("outputs:", "exact: {c: c0*exp(-2*k*t)}\noutputs:", ["in the case hot", "exact"]),
    ],
)
def test_mistakes_in_the_problem(old, new, words):
    assert_refused(changed(LAB % "", old, new), *words, lab=ROWS)


@pytest.mark.parametrize(
    ("keys", "rows", "words"),
    [
        ("", ROWS + "warm,5,1\n", ["row 5", "warm", "cool, hot"]),
        ("", ROWS + ",5,1\n", ["row 5", "empty"]),
        ("", ROWS + "hot,700,1\n", ["row 5", "outside"]),
        ("", "Run,t,c\nhot,0,1\n", ["observations.lab", "in which case"]),
        (", case: cool", "case,t,c\nhot,0,1\n", ["observations.lab", "no readings", "cool"]),
    ],
)
def test_mistakes_in_the_file(keys, rows, words):
    assert_refused(LAB % keys, *words, lab=rows)


def test_a_case_cannot_be_named_where_there_are_none():
    for keys in "case: hot", "columns: {case: Run}":
        assert_refused(ROD + f"observations: {{lab: {{source: lab.csv, {keys}}}}}", "cases", lab="Run,x,t,u\n1,0,0,1\n")
