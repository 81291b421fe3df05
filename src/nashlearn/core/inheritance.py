"""What is known about a class holds for a subclass only if the subclass left its behaviour alone."""


def behaves_as(value: object, base: type, *methods: str) -> bool:
    """Whether `value` is a `base` that overrides none of these methods."""
    return isinstance(value, base) and all(getattr(type(value), name) is getattr(base, name) for name in methods)


def is_built_in(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "nashlearn"
