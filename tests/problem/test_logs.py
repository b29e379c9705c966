"""Time stamps and sensors, as loggers write them."""

import numpy as np
import pytest
from problem_text import ROD, assert_refused, build, changed, notes_on

from pinnrun.errors import BadInput
from pinnrun.problem.build import restore_problem
from pinnrun.problem.numeric import evaluate
from pinnrun.problem.points import on_the_clock, read_points

TANK = """
coordinates: {t: [0, 600]}
fields: [T]
parameters: {T0: air(0)}
equations: {cooling: T_t = air - T}
conditions: {initial: T = T0}
outputs: {outside: air}
tables:
  air(t): {source: air.csv, ends: hold%s}
observations:
  lab: {source: lab.csv%s}
"""


def files(air, lab):
    """The air warms by one degree from its first stamp to its last."""
    return {"air": f"t,air\n{air[0]},0\n{air[1]},1\n", "lab": "t,T\n" + "".join(f"{each},5\n" for each in lab)}


DATED = ["2024-03-13 10:00:00", "2024-03-13 10:10:00"]


@pytest.mark.parametrize(
    ("air", "lab", "options", "air_starts", "lab_times"),
    [
        (DATED, ["13.03.2024 10:02", "13.03.2024 10:03"], ("", ""), 0, [120, 180]),
        (DATED, ["2024-03-13 09:59", "2024-03-13 10:03"], ("", ""), 60, [0, 240]),
        (DATED, ["10:02", "10:03"], ("", ""), 0, [120, 180]),
        (DATED, ["09:59", "10:03"], ("", ""), 60, [0, 240]),
        (["2024-03-13T10:00Z", "2024-03-13T10:10Z"], ["2024-03-13T11:02+01:00"], ("", ""), 0, [120]),
        (["23:55", "00:05"], ["00:01", "00:02"], ("", ""), 0, [360, 420]),
        (["00:01", "00:11"], ["23:59", "00:02"], ("", ""), 120, [0, 180]),
        (DATED, ["2024-03-13 10:02"], ("", ", start: 2024-03-13T10:01:00"), -60, [60]),
        (DATED, ["2024-03-13 10:02"], (", start: 10:01:00", ""), -60, [60]),
        (["23:55", "00:05"], ["00:01"], ("", ", start: 23:59"), -240, [120]),
        (
            DATED,
            ["01.04.2024 08:02"],
            (", start: 2024-03-13 10:00", ", start: 01.04.2024 8:00, day_first: true"),
            0,
            [120],
        ),
    ],
)
def test_all_files_count_from_one_origin(air, lab, options, air_starts, lab_times):
    built = build(TANK % options, **files(air, lab))
    for problem in built, restore_problem(built.source):
        assert problem.observations[0].points[:, 0].tolist() == lab_times
        assert evaluate(problem, problem.outputs["outside"], np.array([[300.0]])) == pytest.approx(
            (300 - air_starts) / 600
        )


@pytest.mark.parametrize(
    ("air", "lab", "options", "words"),
    [
        (DATED, ["2024-03-13T10:02Z"], ("", ""), ["zone"]),
        (DATED, DATED, ("", ", start: soon"), ["observations.lab.start", "not a time stamp"]),
        (DATED, DATED, ("", ", start: ''"), ["observations.lab.start"]),
        (DATED, [0, 60], ("", ", start: 10:00"), ["observations.lab.start", "has none"]),
        (DATED, [0, 60], ("", ", day_first: true"), ["observations.lab.day_first"]),
        (DATED, ["01.02.2024 10:00"], ("", ""), ["observations.lab", "day_first"]),
        (["2024-03-13", "2024-03-16"], ["10:00"], ("", ""), ["which days"]),
        (["06:00", "07:00"], ["20:00"], ("", ""), ["which days"]),
    ],
)
def test_stamps_with_no_sure_origin_are_refused(air, lab, options, words):
    assert_refused(TANK % options, *words, **files(air, lab))


def test_the_echo_has_each_header_and_the_range_after_the_factor():
    text = TANK % (", factor: {t: 1/60}", ", columns: {t: Zeit, T: 2}, factor: {t: 1/60, T: 10}")
    notes = notes_on(text, air=files(DATED, [])["air"], lab="Zeit;Temp (°C)\n13.03.2024 10:02;5\n13.03.2024 10:03;6\n")
    assert notes[1] == (
        "observations.lab: lab.csv: kept 2 rows; t in [2, 3] (from 'Zeit'), T in [50, 60] (from 'Temp (°C)'); "
        "t counts from 2024-03-13T10:00:00"
    )


def test_points_count_from_the_stored_origin_in_the_problems_unit(tmp_path):
    minutes = ", factor: {t: 1/60}"
    problem = restore_problem(build(TANK % (minutes, minutes), **files(DATED, ["13.03.2024 10:02"])).source)

    def times(*stamps, of=problem):
        (tmp_path / "points.csv").write_text("\n".join(["t", *stamps]))
        return on_the_clock(of, read_points(of, tmp_path / "points.csv")).values["t"]

    assert times("2024-03-13T10:05:00", "2024-03-13T10:03:00") == pytest.approx([5, 3])
    assert times("10:05", "19:00", "10:03", "09:59") == pytest.approx([5, 540, 3, -1])
    assert times("01.04.2024 10:00") == pytest.approx([19 * 1440])
    with pytest.raises(BadInput, match="zone"):
        times("2024-03-13T10:05:00Z")
    with pytest.raises(BadInput, match="no one origin"):
        times("10:05", of=build(TANK % ("", ""), **files([0, 600], [60])))


def test_a_temperature_is_not_the_time_of_a_point(tmp_path):
    (tmp_path / "points.csv").write_text("X,T\n0.5,1.5\n")
    with pytest.raises(BadInput, match="no column 't'"):
        read_points(build(ROD + "outputs: {T: 2*u}"), tmp_path / "points.csv")


SENSORS = ROD + 'observations:\n  lab: {source: lab.csv, columns: {t: Time, "u(0.25, t)": A, "u(3/4, t)": B}%s}'
WIDE = "Time,A,B\n0,1,2\n1,,4\n"


def test_sensors_are_the_rows_of_a_long_file():
    long = ROD + "observations:\n  lab: {source: lab.csv, sigma: 0.1}"
    (expected,) = build(long, lab="x,t,u\n0.25,0,10\n0.75,0,20\n0.75,1,40\n").observations
    built = build(SENSORS % ", sigma: 0.1, factor: {u: 10}", lab=WIDE)
    for (found,) in built.observations, restore_problem(built.source).observations:
        assert (found.labels, found.expressions, found.sigma) == (expected.labels, expected.expressions, expected.sigma)
        np.testing.assert_equal([found.points, found.values], [expected.points, expected.values])


def test_each_sensor_has_its_own_sigma_and_factor():
    (found,) = build(SENSORS % ', sigma: {u: 0.1, B: 0.3}, factor: {"u(0.25, t)": 10}', lab=WIDE).observations
    assert dict(zip(found.labels, found.sigma, strict=True)) == {"u(0.25, t)": 0.1, "u(3/4, t)": 0.3}
    np.testing.assert_equal(found.values, [[10, np.nan], [np.nan, 2], [np.nan, 4]])


def test_snapshots_and_what_is_measured_at_no_one_point():
    text = changed(SENSORS % "", '{t: Time, "u(0.25, t)": A, "u(3/4, t)": B}', '{x: Time, "u_x(x, 2)": B}')
    (found,) = build(text, lab=WIDE).observations
    assert (found.labels, found.points.tolist()) == (("u_x",), [[0, 2], [1, 2]])
    (found,) = build(changed(SENSORS % "", "u(3/4, t)", "u(1, t) - u(0, t)"), lab=WIDE).observations
    assert (found.labels, found.points[:, 1].tolist()) == (("u", "u(1, t) - u(0, t)"), [0, 0, 1])


def test_a_sensor_outside_the_domain_is_named():
    assert_refused(changed(SENSORS % "", "3/4", "25"), "u(25, t)", "outside", lab=WIDE)


def test_a_row_is_named_as_it_is_found_in_its_file():
    long = ROD + "observations:\n  lab: {source: lab.csv, robust: true}"
    built = build(long, lab="# rig 2\nx,t,u\n0.25,0,1\n0.5,0,\n\n0.75,1,4\n")
    for (found,) in built.observations, restore_problem(built.source).observations:
        assert found.robust and [found.row_name(index) for index in (0, 1)] == ["lab.csv, row 3", "lab.csv, row 6"]
        assert found.taken(found.points[:, 1] > 0).row_name(0) == "lab.csv, row 6"
    (sensors,) = restore_problem(build(SENSORS % "", lab=WIDE).source).observations
    assert not sensors.robust and sensors.row_name(2) == "lab.csv, row 3, column 'B' for u(3/4, t)"


def test_a_row_that_was_stored_without_its_number_is_named_by_its_place():
    source = build(SENSORS % "", lab=WIDE).source
    (found,) = restore_problem({key: source[key] for key in ("name", "spec", "data")}).observations
    assert found.row_name(2) == "lab at x = 0.75, t = 1"
