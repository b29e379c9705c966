"""An answer in an .onnx file, which is written only once onnxruntime has been seen to give its values."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.portable.module import Answer
from pinnrun.problem.files import data_files
from pinnrun.problem.model import Problem
from pinnrun.results.destination import check_destination, writing

# Of each output's largest value.
_AGREEMENT = 1e-8
# A file is one protobuf message, which ends at 2 GiB.
_MOST_BYTES = 2**31 - 2**24


def export_onnx(problem: Problem, answer: Answer, points: Array, path: Path, metrics: Mapping[str, Any]) -> None:
    """It is tried at the `points`, which lie in the domain."""
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise BadInput(f"{path}: this needs the `onnx` extra. Install it with: pip install onnx onnxruntime")
    import onnx

    from pinnrun.portable.tracing import INPUT, traced

    check_destination(path, data_files(problem.source["spec"]))
    if INPUT in answer.outputs:
        raise BadInput(f"{path}: the model's input is called {INPUT}, so nothing in the problem can be. Rename that.")
    model, verdict = traced(answer, torch.from_numpy(points[0])), metrics.get("verdict", {})
    if sum(len(each.raw_data) for each in model.graph.initializer) > _MOST_BYTES:
        raise BadInput(f"{path}: this answer has more than 2 GB, which is the limit of ONNX. Use result.to_torch().")
    facts = {"problem": problem.name, "inputs": ",".join(answer.inputs), "verdict": str(verdict.get("status"))}
    onnx.helper.set_model_props(model, facts)
    content = model.SerializeToString()
    _check(content, answer, {INPUT: points}, path)
    with writing(path) as scratch:
        scratch.write_bytes(content)


def _check(content: bytes, answer: Answer, given: Mapping[str, Array], path: Path) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    mend = "Nothing was written. result.to_torch() has the same function."
    try:
        found = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"]).run(answer.outputs, given)
    except Exception as error:  # Its errors have no common class.
        raise BadInput(f"{path}: onnxruntime cannot run this answer: {str(error).strip()[:300]}\n{mend}") from None
    with torch.no_grad():
        wanted = answer(*map(torch.from_numpy, given.values()))
    for values, (name, own) in zip(found, wanted.items(), strict=True):
        size = float(own.nan_to_num(0, 0, 0).abs().max())
        if values.shape != own.shape or not np.allclose(values, own.numpy(), 0, _AGREEMENT * size, equal_nan=True):
            raise BadInput(f"{path}: onnxruntime gives other values of {name} than pinnrun does.\n{mend}")
