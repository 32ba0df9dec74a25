"""The base of all optimisers: groups of parameters, and state for each parameter."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

from opgrad_modules.hooks import Hook, register
from opgrad_modules.parameter import zero_gradients
from opgrad_runtime.base.graph import RemovableHandle
from opgrad_runtime.tensor.tensor import Tensor

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]
__dir__ = __all__.copy

_Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[dict[str, Any]]
_Function: TypeAlias = Callable[..., Any]
_GLOBAL_HOOKS: dict[int, Hook] = {}


def register_optimizer_step_pre_hook(hook: _Function) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook` for all optimisers. It runs before their own."""
    return register(_GLOBAL_HOOKS, Hook("step_pre", hook))


def register_optimizer_step_post_hook(hook: _Function) -> RemovableHandle:
    """`Optimizer.register_step_post_hook` for all optimisers. It runs after their own."""
    return register(_GLOBAL_HOOKS, Hook("step_post", hook))


def _with_hooks(step: _Function) -> _Function:
    @functools.wraps(step)
    def hooked(self: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        if self._stepping or not (self._hooks or _GLOBAL_HOOKS):
            return step(self, *args, **kwargs)
        self._stepping, args = True, (self, *args)
        try:
            for hook in _chosen("step_pre", _GLOBAL_HOOKS, self._hooks):
                if (changed := hook(self, args, kwargs)) is not None:
                    if not isinstance(changed, tuple) or len(changed) != 2:
                        raise RuntimeError("a step pre-hook must return None or (args, kwargs)")
                    args, kwargs = changed
            result = step(*args, **kwargs)
            for hook in _chosen("step_post", self._hooks, _GLOBAL_HOOKS):
                hook(self, args, kwargs)
            return result
        finally:
            del self._stepping

    return hooked


def _chosen(event: str, *tables: Mapping[int, Hook]) -> list[Hook]:
    return [hook for table in tables for hook in table.values() if hook.event == event]


class Optimizer:
    """Subclass it and write `step`.

    `params` holds tensors, (name, tensor) pairs, or groups: dicts of `params` and of options that
    override `defaults`.
    """

    # State with one element for each of its parameter's, which is checked on loading.
    _buffers: tuple[str, ...] = ()
    # Wrappers round other optimisers often leave `__init__` uncalled, so these have defaults.
    _hooks: Mapping[int, Hook] = MappingProxyType({})
    _stepping = False  # so that `super().step()` does not run the hooks again
    _has_loaded_rates = False  # whether no scheduler has set the rates since they were loaded

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owner = next(each for each in cls.__mro__ if "step" in vars(each))
        if owner is cls or not issubclass(owner, Optimizer):
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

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
            zero_gradients(group["params"], set_to_none)

    def state_dict(self) -> dict[str, Any]:
        """The options and state, with parameters numbered in order. Its tensors are not copies."""
        for hook in _chosen("state_dict_pre", self._hooks):
            hook(self)
        numbers = {param: number for number, param in enumerate(self._params())}
        saved = {
            "state": {numbers.get(key, key): dict(state) for key, state in self.state.items()},
            "param_groups": [
                {**group, "params": [numbers[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }
        return self._edited("state_dict_post", saved)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of what `state_dict()` returned. If it does not fit, nothing changes."""
        state_dict = self._edited("load_pre", dict(state_dict))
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
        groups = [
            {**self.defaults, **_named_as(old), **new, "params": old["params"]}
            for new, old in zip(groups, self.param_groups, strict=True)
        ]
        self.__setstate__({"state": state, "param_groups": groups})
        self._has_loaded_rates = True
        for hook in _chosen("load_post", self._hooks):
            hook(self)

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the hooks behind."""
        return {
            key: value for key, value in vars(self).items() if key not in ("_hooks", "_stepping")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Loading and unpickling end here, so a subclass can bring older state up to date."""
        vars(self).update(state)

    def register_step_pre_hook(self, hook: _Function) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before `step`. It may return other `(args, kwargs)`.

        `args` starts with the optimiser.
        """
        return self._register("step_pre", hook)

    def register_step_post_hook(self, hook: _Function) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after `step`."""
        return self._register("step_post", hook)

    def register_state_dict_pre_hook(
        self, hook: _Function, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` before the state is collected."""
        return self._register("state_dict_pre", hook, prepend)

    def register_state_dict_post_hook(
        self, hook: _Function, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)`, which may edit that or return another."""
        return self._register("state_dict_post", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Function, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` on a shallow copy. It may edit or replace that."""
        return self._register("load_pre", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Function, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return self._register("load_post", hook, prepend)

    def _register(self, event: str, hook: _Function, prepend: bool = False) -> RemovableHandle:
        return register(vars(self).setdefault("_hooks", {}), Hook(event, hook), prepend)

    def _edited(self, event: str, state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in _chosen(event, self._hooks):
            changed = hook(self, state_dict)
            state_dict = state_dict if changed is None else changed
        return state_dict

    def _params(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _named_as(group: dict[str, Any]) -> dict[str, Any]:
    return {"param_names": group["param_names"]} if "param_names" in group else {}


def _fitted(value: Any, param: Tensor, name: Any = None) -> Any:
    """A copy of some state, with the dtype and device of its parameter."""
    if isinstance(value, Tensor):
        if name in ("step", "mu_product"):  # which steps read on the host, at full precision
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
