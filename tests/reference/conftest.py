import pytest

from pinnrun.compose.catalogue import problem_file
from pinnrun.problem.build import build_problem
from pinnrun.problem.files import read_problem_file


@pytest.fixture(autouse=True)
def cache_folder(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache" / "references"


@pytest.fixture
def stated():
    """A problem in x and t, or with x=None in t alone, that the solver scores."""

    def build(equations, conditions, x=(0, 1), t=(0, 1), **keys):
        equations = [equations] if isinstance(equations, str) else equations
        spec = {
            "coordinates": {name: list(span) for name, span in {"x": x, "t": t}.items() if span},
            "fields": ["u"],
            "equations": {f"law{index}": text for index, text in enumerate(equations)},
            "conditions": conditions,
            "reference": "solver",
        }
        return build_problem(spec | keys, "mine")

    return build


@pytest.fixture
def shipped():
    return lambda name, **keys: build_problem(read_problem_file(problem_file(name)) | keys, name)
