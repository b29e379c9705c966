"""Torch's operators as nodes of an ONNX graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from onnx import helper, numpy_helper
from torch import Tensor

# The points of a trace. It is prime, so that a size which it divides is known to count points.
TRACED_POINTS = 251
OPSET = 18

_SAME_TYPE = {
    **{name: name.capitalize() for name in ("add", "sub", "mul", "div", "pow", "neg", "abs", "sign", "reciprocal")},
    **{name: name.capitalize() for name in ("sqrt", "exp", "log", "sin", "tanh", "floor", "round")},
    **{f"{kind}_{name}": name.capitalize() for kind in ("logical", "bitwise") for name in ("and", "or", "not")},
    **dict.fromkeys(("clone", "detach", "alias", "lift_fresh", "_to_copy"), "Identity"),
    "minimum": "Min",
    "maximum": "Max",
}
_COMPARISONS = {"lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal"}
_REDUCTIONS = {"sum": "ReduceSum", "amax": "ReduceMax", "amin": "ReduceMin"}
_RESHAPES = ("view", "_unsafe_view", "squeeze", "unsqueeze")
_FILLS = {"zeros_like": 0, "ones_like": 1, "full_like": None}


class Graph:
    """Knows the tensors that depend on the points by their names. Any other is a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[tuple[Any, ...], Any] = {}
        # The tensor is kept, so that its id is not used again.
        self._names: dict[int, tuple[str, Tensor]] = {}
        # For each size that counts points, the latest tensor that has it, and along which axis.
        self._counting: dict[int, tuple[str, int]] = {}

    def knows(self, value: Any) -> bool:
        return any(map(self.knows, value)) if isinstance(value, list | tuple) else id(value) in self._names

    def note(self, tensor: Tensor, name: str) -> None:
        self._names[id(tensor)] = name, tensor
        self._counting |= {size: (name, axis) for axis, size in enumerate(tensor.shape) if _counts_points(size)}

    def name(self, value: Any, dtype: torch.dtype | None = None) -> str:
        if isinstance(value, Tensor) and self.knows(value):
            name = self._names[id(value)][0]
            return name if dtype in (None, value.dtype) else self.node("Cast", name, to=_element_type(dtype))
        tensor = torch.as_tensor(value, dtype=dtype).detach()
        for axis, size in enumerate(tensor.shape):
            # As from torch.ones(len(points)).
            if size in self._counting and (tensor == (first := tensor.narrow(axis, 0, 1))).all():
                return self.expanded(
                    self.name(first), [each if at == axis else 1 for at, each in enumerate(tensor.shape)]
                )
        array = np.array(tensor.numpy(), order="C")
        if (key := (array.dtype, array.shape, array.tobytes())) not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"/constant{len(self.constants)}")
        return self.constants[key].name

    def expanded(self, name: str, shape: Sequence[int]) -> str:
        def size(each: int) -> str:
            if each not in self._counting:
                return self.counts(each)
            like, axis = self._counting[each]
            return self.node("Shape", like, start=axis, end=axis + 1)

        return self.node("Expand", name, self.node("Concat", *map(size, shape), axis=0)) if len(shape) else name

    def counts(self, *values: int) -> str:
        return self.name(list(values), torch.int64)

    def node(self, operator: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        """Gives the name of its last output."""
        names = [f"/{len(self.nodes)}.{each}" for each in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[-1]


def translation(name: str) -> Callable[..., str | list[str]] | None:
    """A function of the graph, the operator's result and its arguments, which gives the name of each result."""

    def elementwise(graph: Graph, out: Tensor, *given: Any, alpha: float = 1, **options: Any) -> str:
        if options.get("rounding_mode") or options.get("decimals"):
            raise NotImplementedError
        names = [graph.name(each, out.dtype) for each in given]
        if alpha != 1:
            names[1] = graph.node("Mul", names[1], graph.name(alpha, out.dtype))
        return graph.node(_SAME_TYPE[name], *names)

    def compared(graph: Graph, _: Tensor, *given: Any) -> str:
        return graph.node(_COMPARISONS[name], *(graph.name(each, torch.result_type(*given)) for each in given))

    def reduced(graph: Graph, out: Tensor, x: Tensor, dim: Sequence[int], keepdim: bool = False) -> str:
        # onnxruntime 1.24 ignores a negative axis of a table with no rows.
        axes = graph.counts(*(each % x.ndim for each in dim))
        return graph.node(_REDUCTIONS[name], graph.name(x, out.dtype), axes, keepdims=keepdim)

    def placed(graph: Graph, _: Tensor, x: Tensor, dim: int, keepdim: bool = False) -> str:
        return graph.node(f"Arg{name[3:].capitalize()}", graph.name(x), axis=dim, keepdims=keepdim)

    def filled(graph: Graph, out: Tensor, x: Tensor, value: Any = None, **_: Any) -> str:
        value = _FILLS[name] if value is None else value
        return graph.node("Expand", graph.name(value, out.dtype), graph.node("Shape", graph.name(x)))

    kinds: list[tuple[Any, Callable[..., str]]] = [(_SAME_TYPE, elementwise), (_COMPARISONS, compared)]
    kinds += [(_REDUCTIONS, reduced), (("argmin", "argmax"), placed), (_FILLS, filled), (_RESHAPES, _reshaped)]
    return next((each for names, each in kinds if name in names), _OTHERS.get(name))


def _counts_points(size: int) -> bool:
    return size > 0 and size % TRACED_POINTS == 0


def _element_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype)


def _reshaped(graph: Graph, out: Tensor, x: Tensor, *_: Any) -> str:
    shape = list(out.shape)
    counting = [axis for axis, size in enumerate(shape) if _counts_points(size)]
    if counting:
        # A layer or a table may have such a size too, but seldom the very one.
        shape[min(counting, key=lambda axis: shape[axis] != TRACED_POINTS)] = -1
    return graph.node("Reshape", graph.name(x), graph.counts(*shape))


def _product(graph: Graph, _: Tensor, left: Tensor, right: Tensor, *added: str) -> str:
    """Gemm, since onnxruntime folds a factor beside a MatMul into it, rounded to float32."""
    return graph.node("Gemm", graph.name(left), graph.name(right), *added)


def _sliced(graph: Graph, _: Any, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> str:
    end = 2**62 if end is None else min(end, 2**62)
    return graph.node("Slice", graph.name(x), *map(graph.counts, (start or 0, end, dim, step)))


def _split(graph: Graph, out: Sequence[Tensor], x: Tensor, _: Any, dim: int = 0) -> list[str]:
    ends = np.cumsum([each.shape[dim] for each in out]).tolist()
    return [_sliced(graph, None, x, dim, *pair) for pair in zip([0, *ends], ends, strict=False)]


def _gathered(graph: Graph, _: Any, x: Tensor, dim: int, index: Any) -> str:
    return graph.node("Gather", graph.name(x), graph.name(index, torch.int64), axis=dim)


def _indexed(graph: Graph, _: Tensor, x: Tensor, indices: Sequence[Tensor | None]) -> str:
    if any(each is not None for each in indices[:-1]) or indices[-1] is None or indices[-1].dtype == torch.bool:
        raise NotImplementedError
    return _gathered(graph, None, x, len(indices) - 1, indices[-1])


def _permuted(graph: Graph, _: Tensor, x: Tensor, order: Sequence[int]) -> str:
    return graph.node("Transpose", graph.name(x), perm=[each % x.ndim for each in order])


def _transposed(graph: Graph, out: Tensor, x: Tensor, first: int = 0, second: int = -1) -> str:
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return _permuted(graph, out, x, order)


def _copied(graph: Graph, _: Tensor, x: Tensor, dim: int, rows: Tensor, new: Tensor) -> str:
    if dim:
        raise NotImplementedError
    return graph.node(
        "ScatterND", graph.name(x), graph.node("Unsqueeze", graph.name(rows), graph.counts(1)), graph.name(new)
    )


def _top(graph: Graph, _: Any, x: Tensor, count: int, dim: int = -1, largest: bool = True) -> list[str]:
    graph.node("TopK", graph.name(x), graph.counts(count), outputs=2, axis=dim, largest=largest)
    return list(graph.nodes[-1].output)


_OTHERS: dict[str, Callable[..., str | list[str]]] = {
    "where": lambda graph, out, test, *both: graph.node(
        "Where", graph.name(test), *(graph.name(each, out.dtype) for each in both)
    ),
    "cat": lambda graph, out, parts, dim=0: graph.node(
        "Concat", *(graph.name(each, out.dtype) for each in parts), axis=dim
    ),
    "mm": _product,
    "addmm": lambda graph, out, added, left, right: _product(graph, out, left, right, graph.name(added)),
    "expand": lambda graph, out, x, *_, **__: graph.expanded(graph.name(x), out.shape),
    "slice": _sliced,
    "split": _split,
    "split_with_sizes": _split,
    "select": _gathered,
    "index_select": _gathered,
    "unbind": lambda graph, out, x, dim=0: [_gathered(graph, None, x, dim, each) for each in range(len(out))],
    "index": _indexed,
    "gather": lambda graph, _, x, dim, index: graph.node("GatherElements", graph.name(x), graph.name(index), axis=dim),
    "permute": _permuted,
    "transpose": _transposed,
    "t": _transposed,
    "nonzero": lambda graph, _, x: graph.node("Transpose", graph.node("NonZero", graph.name(x))),
    "index_copy": _copied,
    "topk": _top,
}
