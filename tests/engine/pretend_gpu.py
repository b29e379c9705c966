"""A device that computes on the CPU, but is as strict as a GPU and counts how often the host would wait for it."""

import torch
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
READING = {"__bool__", "__float__", "__int__", "__index__", "item", "tolist", "cpu", "equal", "__format__"}


def leaves(nested):
    if isinstance(nested, list | tuple | dict):
        return [leaf for each in (nested.values() if isinstance(nested, dict) else nested) for leaf in leaves(each)]
    return [nested]


def is_on_gpu(value):
    return getattr(value, "on_gpu", False)


class PretendGpu(TorchFunctionMode):
    """`waits` names each reading of a value, and each copy from the host."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        tensors = [each for each in leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        there = any(map(is_on_gpu, tensors))
        if name == "__get__" and func.__self__.__name__ == "device" and there:
            return GPU
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        if there and name in READING:
            self.waits.append(name)
            return func(*args, **kwargs).clone() if name == "cpu" else func(*args, **kwargs)
        target = kwargs.get("device")
        if name == "to" and isinstance(args[1:2] and args[1], torch.device | torch.Tensor):
            model = args[1]
            target = model if isinstance(model, torch.device) else GPU if is_on_gpu(model) else "cpu"
            args = (args[0], args[0].dtype if isinstance(model, torch.device) else model.dtype)
        elif there:
            # As in torch, a single number may come from the host, and so may indices.
            checked = tensors[:1] if name == "__getitem__" else [] if name == "copy_" else tensors
            if any(each.dim() and not is_on_gpu(each) for each in checked):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if "device" in kwargs:
            kwargs["device"] = "cpu"
        result = func(*args, **kwargs)
        going = there if target is None else torch.device(target).type == "cuda"
        if name in ("to", "as_tensor", "tensor", "new_tensor") and (
            name == "new_tensor" or going != is_on_gpu(args[0])
        ):
            self.waits += [name] * (going or there)
            result = result.clone()
        for each in leaves(result):
            if isinstance(each, torch.Tensor) and not any(each is given for given in tensors):
                each.on_gpu = going
        return result
