import importlib.util

import numpy as np
import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Classical solutions go to a cache of the tests' own, and never to the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def exported(tmp_path):
    """Checks `to_torch` and the ONNX file against `predict`, on a grid with the domain's corners and at random."""

    def check(result, designs=((),)):
        import torch

        from pinnrun.geometry.roots import lattice
        from pinnrun.results.quantities import inside

        tables, module = [], result.to_torch()
        for design in designs:
            problem = result.answer.family.member(np.array(design)) if len(design) else result.problem
            grid = lattice(np.linspace(problem.low, problem.high, 9).T)
            points = np.vstack([grid, np.random.default_rng(0).uniform(problem.low, problem.high, grid.shape)])
            tables.append(np.hstack([points, np.tile(design, (len(points), 1))])[inside(problem, points)])
        points, count = np.vstack(tables), len(problem.coordinates)
        wanted = result(*points.T[:count], **(named := dict(zip(module.inputs[count:], points.T[count:], strict=True))))
        wanted |= result.outputs(**named) if named else {}
        found = [{name: each.numpy() for name, each in module(torch.from_numpy(points)).items()}]
        if importlib.util.find_spec("onnxruntime"):
            import onnxruntime

            result.to_onnx(tmp_path / "model.onnx")
            session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
            found.append(dict(zip(module.outputs, session.run(module.outputs, {"points": points}), strict=True)))
        for name, values in (pair for each in found for pair in each.items()):
            np.testing.assert_allclose(values, wanted[name], rtol=0, atol=1e-8 * np.nanmax(np.abs(wanted[name])))
        return module

    return check
