"""The built-in problems, the manual's examples, and the JSON Schema that editors use for both."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from problem_text import ROD, assert_refused, notes_on

from pinnrun.compose import catalogue
from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.problem.build import build_problem
from pinnrun.problem.describe import describe
from pinnrun.problem.files import KEYS, read_problem_file

FOLDER = catalogue.config_folder()
FILES = [*sorted((FOLDER / "problem").glob("*.yaml")), FOLDER / "starter.yaml"]
SCHEMA = json.loads((FOLDER / "problem.schema.json").read_text())
MANUAL = (Path(__file__).parents[2] / "docs" / "problem-files.md").read_text(encoding="utf-8")
EXAMPLES = [text for text in re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL) if "\nfields:" in text]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_built_ins_pass_every_check_in_silence(path):
    for preset in ["default"] + ["classic"] * ("classic" in read_problem_file(path)):
        job, notes = compose(parse_overrides([f"problem={path}", f"preset={preset}"])), []
        problem = build_problem(job.spec, job.name, notes.append)
        assert [note for note in notes if not note.startswith(("observations.", "reference:"))] == []
        assert all(term.name in describe(problem) for term in problem.terms)


@pytest.mark.parametrize("text", EXAMPLES, ids=lambda text: text.partition("\n")[0])
def test_the_manuals_examples(text):
    assert notes_on(text) == []
    jsonschema.validate(yaml.safe_load(text), SCHEMA)


def test_the_schema_and_the_manual_have_the_readers_keys():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert tuple(SCHEMA["properties"]) == KEYS
    assert EXAMPLES and all(f"| `{key}`" in MANUAL for key in KEYS)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_schema_takes_the_built_ins_as_an_editor_reads_them(path):
    jsonschema.Draft7Validator(SCHEMA).validate(yaml.safe_load(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "line",
    [
        "output: {a: u}",
        "unknowns: {c: {gess: 1}}",
        "unknowns: {c: {guess: 1, positive: 3}}",
        "shapes: {hole: {circle: {center: [0], radius: 1}}}",
        "observations: {lab: {sigma: 1}}",
        "reference: solve",
        "focus: {density: 2}",
        "constraints: {mean: integral(u)}",
        "places: {end: xmax}",
        "figures: [spectrum]",
    ],
)
def test_the_schema_refuses_what_the_reader_refuses(line):
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(ROD + line))
    assert_refused(ROD + line)
