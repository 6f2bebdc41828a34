"""Which modules count as layers: the user's choice, or a default that suits the model."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from torch import nn

from manicap.capture.hooks import module_path
from manicap.errors import InputError

INPUT = "input"
MOST_LEAVES = 24  # a model with more is shown by its blocks
CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


def named_modules(model: nn.Module) -> dict[str, nn.Module]:
    """Every module by its path. The model itself is "output"."""
    found = {
        "model.input" if name == INPUT else name: module
        for name, module in model.named_modules()
        if name and "parametrizations" not in name.split(".")  # these compute weights, not activations
    }
    return found | {"model.output" if "output" in found else "output": model}


def default_layers(model: nn.Module, called: Collection[nn.Module]) -> list[str]:
    """The input, then every leaf of a small model or the blocks of a large one, among those called."""
    leaves = _leaves(model, called)
    chosen = set(leaves if len(leaves) <= MOST_LEAVES else _blocks(model, called, len(leaves)))
    return [INPUT, *(name for name, module in named_modules(model).items() if module in chosen)]


def _leaves(module: nn.Module, called: Collection[nn.Module]) -> list[nn.Module]:
    below = [leaf for child in module.children() for leaf in _leaves(child, called)]
    return list(dict.fromkeys(below)) or ([module] if module in called else [])


def _blocks(parent: nn.Module, called: Collection[nn.Module], n_leaves: int) -> Iterator[nn.Module]:
    """The outermost repeated units, and whatever stands beside them (a stem, embeddings, a head) whole."""
    kinds = [type(child) for child in parent.children()]
    for name, child in parent.named_children():
        leaves = _leaves(child, called)
        most_of_model = 2 * len(leaves) > n_leaves
        if isinstance(child, CONTAINERS):
            opened = len(leaves) > 4  # fewer make one unit, such as convolution, norm and ReLU
        elif isinstance(parent, CONTAINERS):
            opened = "Stage" in type(child).__name__ or (most_of_model and kinds.count(type(child)) == 1)
        else:
            stacks = any(isinstance(inner, nn.ModuleList) for inner in child.modules())
            stack_of_blocks = kinds.count(type(child)) == 1 or name in ("encoder", "decoder")
            opened = most_of_model or (stacks and stack_of_blocks)
        if child not in called or (opened and leaves != [child]):
            yield from _blocks(child, called, n_leaves)
        else:
            yield child


class Choice:
    """The `layers` option: names, patterns and types.

    Attributes
    ----------
    paths : set of str
        The modules to watch.
    named : set of str
        The layers asked for by their exact names, which may not be left out.
    """

    def __init__(self, modules: Mapping[str, nn.Module], layers: Any) -> None:
        self.named: set[str] = set()
        self._one_call: set[str] = set()
        self._every_call: set[str] = set()
        alone = isinstance(layers, str | type | nn.Module) or not isinstance(layers, Iterable)
        for wanted in [layers] if alone else layers:
            if isinstance(wanted, str) and "#" in wanted and module_path(wanted) in modules:
                self.named.add(wanted.removesuffix("#1"))
                self._one_call.add(wanted.removesuffix("#1"))
            elif isinstance(wanted, str) and (wanted == INPUT or _runs(modules.get(module_path(wanted)))):
                self.named.add(wanted)
                self._every_call.add(wanted)
            else:
                self._every_call.update(_matches(modules, wanted))
        self.paths = self._every_call | {name.partition("#")[0] for name in self.named}
        if not self.paths:
            raise InputError("layers is empty. Name at least one, or leave it out for the default ones.")

    def __contains__(self, layer: str) -> bool:
        return layer in self._one_call or layer.partition("#")[0] in self._every_call


def _runs(module: nn.Module | None) -> bool:
    """False for lists and dicts of modules, which have no output of their own."""
    return module is not None and type(module).forward is not nn.Module.forward


def _matches(modules: Mapping[str, nn.Module], wanted: Any) -> list[str]:
    if isinstance(wanted, type):
        found = [name for name, module in modules.items() if isinstance(module, wanted)]
    elif isinstance(wanted, nn.Module):
        found = [name for name, module in modules.items() if module is wanted]
    elif isinstance(wanted, str):
        pattern = f"{wanted}.*" if wanted in modules else wanted
        names = {name for name, module in modules.items() if _runs(module) and fnmatchcase(name, pattern)}
        # "encoder.layers.*" means the layers, not everything inside them too.
        found = [name for name in names if not any(name.startswith(f"{other}.") for other in names)]
        found = found or [name for name, module in modules.items() if type(module).__name__ == wanted]
    else:
        raise InputError(f"layers takes names, patterns and module types, but it holds {wanted!r}.")
    if not found:
        near = get_close_matches(str(wanted), modules, n=5) or list(modules)[:8]
        raise InputError(
            f"No layer matches {wanted!r}. The model has {', '.join(map(repr, near))}; "
            "model.named_modules() lists them all."
        )
    return found


def for_layer(option: Any, layer: str, default: Any = None) -> Any:
    """An option's value for one layer: the option itself, or its entry under that name or a pattern."""
    if not isinstance(option, Mapping):
        return default if option is None else option
    path = module_path(layer)
    keys = [layer, path, *(key for key in option if fnmatchcase(path, key))]
    return next((option[key] for key in keys if key in option), default)


def check_keys(name: str, option: Any, modules: Collection[str]) -> None:
    """Refuse an entry of a per-layer option that no layer would ever read."""
    for key in option if isinstance(option, Mapping) else ():
        paths = (INPUT, *modules)
        if not (isinstance(key, str) and any(fnmatchcase(path, module_path(key)) for path in paths)):
            raise InputError(f"{name} has an entry for {key!r}, which is no layer's name or pattern.")
