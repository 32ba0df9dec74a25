"""The base of all optimisers: groups of parameters, and state for each parameter."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from opgrad_runtime.state import Recording
from opgrad_runtime.tensor import Tensor

__all__ = ["Optimizer"]
__dir__ = __all__.copy

_Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]


class Optimizer:
    """Subclass it and write `step`.

    `params` holds tensors, (name, tensor) pairs, or groups: dicts of `params` and of options that
    override `defaults`.
    """

    # State with one element for each of its parameter's, which is checked on loading.
    _buffers: tuple[str, ...] = ()

    def __init__(self, params: _Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor | set):
            kind = type(params).__name__
            raise TypeError(f"params must be an ordered iterable of tensors or dicts, not a {kind}")
        groups: list[Any] = list(params)
        if not groups:
            raise ValueError("the optimizer got an empty parameter list")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Optimise further parameters, with options of their own."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a group is a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("a group's params must be ordered, and a set is not")
        items = [given] if isinstance(given, Tensor) else list(given)
        names = [item[0] for item in items if isinstance(item, tuple)]
        if names and len(names) != len(items):
            raise ValueError("give a name to every parameter of a group, or to none")
        params = [item[1] for item in items] if names else items
        seen = {id(param) for param in self._params()}
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"only tensors can be optimised, not {type(param).__name__}")
            if not param.is_leaf:
                raise ValueError("only a leaf tensor can be optimised; detach() it first")
            if id(param) in seen:
                raise ValueError("a parameter is listed twice, so it would be stepped twice")
            seen.add(id(param))
        param_group.update(params=params, **({"param_names": names} if names else {}))
        for name, default in self.defaults.items():
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. `closure` computes the gradients and returns the loss."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param.grad = None
                elif (grad := param.grad) is not None:
                    with Recording(False):
                        if grad.requires_grad:
                            param.grad = grad = grad.detach()
                        grad.zero_()

    def state_dict(self) -> dict[str, Any]:
        """The options and state, with parameters numbered in order. Its tensors are not copies."""
        numbers = {param: number for number, param in enumerate(self._params())}
        return {
            "state": {numbers.get(key, key): dict(state) for key, state in self.state.items()},
            "param_groups": [
                {**group, "params": [numbers[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of what `state_dict()` returned. If it does not fit, nothing changes."""
        groups = copy.deepcopy(state_dict["param_groups"])
        saved, own = ([len(g["params"]) for g in each] for each in (groups, self.param_groups))
        if saved != own:
            raise ValueError(f"the saved groups hold {saved} parameters, and this one's {own}")
        numbers = [number for group in groups for number in group["params"]]
        params = dict(zip(numbers, self._params(), strict=True))
        state: defaultdict[Tensor, Any] = defaultdict(dict)
        for number, values in state_dict["state"].items():
            if number not in params:
                state[number] = copy.deepcopy(values)
                continue
            param = params[number]
            for name in self._buffers:
                if values.get(name) is not None and values[name].shape != param.shape:
                    raise ValueError(
                        f"the saved {name} of parameter {number} has shape "
                        f"{tuple(values[name].shape)}, not {tuple(param.shape)}"
                    )
            state[param] = _fitted(values, param)
        self.state = state
        self.param_groups = [
            {**self.defaults, **new, "params": old["params"]}
            for new, old in zip(groups, self.param_groups, strict=True)
        ]

    def _params(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _fitted(value: Any, param: Tensor, name: Any = None) -> Any:
    """A copy of some state, with the dtype and device of its parameter."""
    if isinstance(value, Tensor):
        if name == "step":
            return value.detach().to("cpu", copy=True)
        dtype = param.dtype if value.is_complex() else value.dtype
        if value.is_floating_point():
            dtype = param.dtype.to_real()
        return value.detach().to(param.device, dtype, copy=True).contiguous()
    if isinstance(value, dict):
        return {key: _fitted(item, param, key) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_fitted(item, param) for item in value)
    return copy.deepcopy(value)
