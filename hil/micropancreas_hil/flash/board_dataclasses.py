# mypy: ignore-errors
"""The usual part of `dataclasses`, for a policy that imports it on MicroPython, which has none.

MicroPython keeps no annotations, so policy_source.py lists each class's own in `__fields__`.
"""

_MISSING = object()


class field:
    def __init__(self, *, default=_MISSING, default_factory=None, init=True, repr=True):
        self.default, self.factory, self.init = default, default_factory, init


def dataclass(kind=None, *, frozen=False, slots=False):
    if kind is None:
        return dataclass
    fields = dict(getattr(kind, "_dataclass_fields", ()))
    names = list(getattr(kind, "_dataclass_names", ()))  # A board's dictionaries have no order.
    for name in getattr(kind, "__fields__", ()):
        given = getattr(kind, name, _MISSING)
        fields[name] = given if isinstance(given, field) else field(default=given)
        names += [name] * (name not in names)
    parameters = [name for name in names if fields[name].init]

    def build(self, *values, **named):
        if len(values) > len(parameters) or not set(named) <= set(parameters[len(values) :]):
            raise TypeError(f"{kind.__name__} takes {', '.join(parameters)}")
        named.update(zip(parameters, values))  # noqa: B905
        for name in names:
            factory = fields[name].factory
            value = factory() if factory and name not in named else fields[name].default
            if (value := named.get(name, value)) is not _MISSING:
                setattr(self, name, value)
            elif name in parameters:
                raise TypeError(f"{kind.__name__} needs {name}")
        if hasattr(self, "__post_init__"):
            self.__post_init__()

    def contents(self):
        return tuple(getattr(self, name) for name in names)

    def equals(self, other):
        return type(self) is type(other) and contents(self) == contents(other)

    methods = {"__init__": build, "__eq__": equals, "__hash__": lambda self: hash(contents(self))}
    for name, method in methods.items():
        if name not in kind.__dict__:
            setattr(kind, name, method)
    kind._dataclass_fields, kind._dataclass_names = fields, names
    return kind
