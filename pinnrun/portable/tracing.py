"""An answer as an ONNX model, from a trace of its operations.

`torch.onnx.export` rounds Python's numbers to float32, which costs an answer half its digits.
"""

from contextlib import suppress
from functools import cache
from typing import Any

import torch
from onnx import ModelProto, TensorProto, helper
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from pinnrun.errors import BadInput
from pinnrun.portable.module import Answer
from pinnrun.portable.operators import OPSET, TRACED_POINTS, Graph, translation
from pinnrun.portable.rewrites import REWRITES

INPUT = "points"
_UNWRITABLE = "unwritable"


def traced(answer: Answer, point: Tensor) -> ModelProto:
    """`point` is any one [inputs] in the domain."""
    graph, points = Graph(), point.repeat(TRACED_POINTS, 1)
    graph.note(points, INPUT)
    with _Tracer(graph):
        found = answer(points)
    graph.nodes += [helper.make_node("Identity", [graph.name(each)], [name]) for name, each in found.items()]
    given = helper.make_tensor_value_info(INPUT, TensorProto.DOUBLE, ["count", len(point)], ", ".join(answer.inputs))
    outputs = [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["count"]) for name in found]
    needed, nodes = set(found), []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.output):
            if node.domain == _UNWRITABLE:
                raise _unwritable(node.op_type)
            needed.update(node.input)
            nodes.append(node)
    constants = [each for each in graph.constants.values() if each.name in needed]
    whole = helper.make_graph(nodes[::-1], "answer", [given], outputs, constants)
    return helper.make_model_gen_version(whole, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="pinnrun")


class _Tracer(TorchDispatchMode):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph = graph

    def __torch_dispatch__(self, operator: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        graph, options, name = self._graph, options or {}, operator.overloadpacket.__name__
        if not graph.knows(arguments) or name.startswith("new_"):
            return operator(*arguments, **options)
        if name.endswith("_") and not name.endswith("__"):
            return self._in_place(name[:-1], arguments, options)
        if (translate := translation(name)) is None:
            with self, suppress(KeyError, TypeError):
                out = REWRITES.get(name, operator.decompose)(*arguments, **options)
                return _decompositions()[operator](*arguments, **options) if out is NotImplemented else out
        # Every row is taken as chosen, so that no branch is left out of the trace.
        out = torch.arange(len(arguments[0]))[:, None] if name == "nonzero" else operator(*arguments, **options)
        results, names = list(out) if isinstance(out, list | tuple) else [out], None
        if not all(isinstance(each, Tensor) for each in results):
            raise _unwritable(name)
        with suppress(NotImplementedError, TypeError):
            names = translate and translate(graph, out, *arguments, **options)
        # It does no harm, unless the answer turns out to need it.
        names = names or [graph.node(name, domain=_UNWRITABLE) for _ in results]
        for pair in zip(results, [names] if isinstance(names, str) else names, strict=True):
            graph.note(*pair)
        return out

    def _in_place(self, name: str, arguments: Any, options: Any) -> Tensor:
        """The tensor gets a new name. Its base would not, so a view is refused."""
        if arguments[0]._base is not None or not hasattr(torch.ops.aten, name):
            raise _unwritable(f"{name}_")
        with self:
            out = getattr(torch.ops.aten, name)(*arguments, **options)
        self._graph.note(arguments[0], self._graph.name(out, arguments[0].dtype))
        return arguments[0].copy_(out)


def _unwritable(name: str) -> BadInput:
    return BadInput(
        f"This answer uses torch's `{name}`, which pinnrun cannot write as ONNX in float64.\n"
        "result.to_torch() has it. For ONNX, write that step with other operations."
    )


@cache
def _decompositions() -> Any:
    """Torch's own ways to write its larger operators in its smaller ones."""
    return torch.export.default_decompositions()
