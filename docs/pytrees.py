"""Tell the API reference that every `Pytree` is a dataclass, so that it shows their constructors."""

import griffe

DATACLASS = griffe.Decorator(griffe.ExprName("dataclasses.dataclass"), lineno=None, endlineno=None)


class PytreesAreDataclasses(griffe.Extension):
    def on_attribute_instance(self, *, attr, **_):
        if str(attr.annotation) == "ClassVar":  # griffe knows only the form ClassVar[...], and would list it as a field
            attr.annotation = None

    def on_package(self, *, pkg, **_):
        for member in pkg.members.values():
            if member.is_alias:
                continue
            if member.is_module:
                self.on_package(pkg=member)
            elif member.is_class and any(base.name == "Pytree" for base in member.mro()):
                member.decorators.append(DATACLASS)
