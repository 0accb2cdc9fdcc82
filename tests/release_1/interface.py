"""A public name's interface as JSON data, and the changes to it that would break a caller."""

import dataclasses
import inspect
import pkgutil
import typing

INTERNAL = {("Failure", "bucket"), ("Failure", "stands_for")}
VARIADIC = ("var_positional", "var_keyword")


def parameters_of(function):
    """Each as "NAME KIND required" or "NAME KIND optional"."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name.startswith("_"):
            continue
        kind = parameter.kind.name.lower()
        required = parameter.default is parameter.empty and kind not in VARIADIC
        described.append(f"{parameter.name} {kind} {'required' if required else 'optional'}")
    return described


def describe(value):
    if inspect.isclass(value):
        return describe_class(value)
    if inspect.isroutine(value):
        return {"parameters": parameters_of(value)}
    values = typing.get_args(value) if typing.get_origin(value) is typing.Literal else value
    if isinstance(values, tuple) and all(isinstance(word, str) for word in values):
        return {"values": list(values)}
    return {}


def describe_class(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fencepost")]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    members = {}
    for name in sorted(names - set(fields)):
        if not name.startswith("_") and (cls.__name__, name) not in INTERNAL:
            member = getattr(cls, name, None)
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            members[name] = describe(member) if is_method else {}
    has_constructor = issubclass(cls, tuple) or any("__init__" in vars(base) for base in ours)
    is_protocol = getattr(cls, "_is_protocol", False)
    described = {
        "class": True,
        "parameters": parameters_of(cls) if has_constructor and not is_protocol else None,
        "fields": [name for name in fields if not name.startswith("_")],
        "members": members,
        "abstract": sorted(getattr(cls, "__abstractmethods__", ())),
        "bases": [base.__name__ for base in cls.__mro__[1:-1] if base.__module__ == "builtins"],
        "hashable": cls.__hash__ is not None,
    }
    return {key: value for key, value in described.items() if value}


def parameter_breaks(old, new):
    """The old parameters stay as they are. A new one is optional, and takes no old one's position."""
    added = [parameter for parameter in new if parameter not in old]
    old_positional = [parameter for parameter in old if "positional" in parameter.split()[1]]
    if (
        [parameter for parameter in new if parameter in old] != old
        or new[: len(old_positional)] != old_positional
        or any(parameter.endswith(" required") for parameter in added)
    ):
        return [f"took {old}, and takes {new}"]
    return []


def breaks(old, new):
    """How the description `new` fails a program that was written against `old`."""
    found = [f"is no longer {key}" for key in ("class", "hashable") if key in old and key not in new]
    if "parameters" in old and "parameters" not in new:
        found.append("cannot be called as before")
    elif "parameters" in old or old.get("abstract"):  # A user's subclass is built with no arguments.
        found += parameter_breaks(old.get("parameters", []), new.get("parameters", []))
    for key in ("fields", "members", "bases", "values"):
        found += [f"lost {name} from its {key}" for name in old.get(key, ()) if name not in new.get(key, ())]
    found += [f"now demands {name}" for name in new.get("abstract", ()) if name not in old.get("abstract", ())]
    for name, member in old.get("members", {}).items():
        current = new.get("members", {}).get(name, member)
        if "parameters" in current and "parameters" not in member:
            found.append(f"{name} became a method")
        found += [f"{name} {problem}" for problem in breaks(member, current)]
    return found


def describe_name(name):
    """`name` is "MODULE:ATTRIBUTE"."""
    return describe(pkgutil.resolve_name(name))
