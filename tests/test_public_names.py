"""What `import plomdist` offers to a user at the prompt, and to a type checker."""

import ast
import inspect
from functools import cached_property
from importlib.resources import files

import pytest

import plomdist


def test_type_checkers_see_every_name():
    package = files("plomdist")
    nodes = ast.walk(ast.parse((package / "__init__.py").read_text("utf-8")))
    exported = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert exported == {*plomdist.__all__, "__version__"} and (package / "py.typed").is_file()


@pytest.mark.parametrize("name", plomdist.__all__)
def test_help_has_something_to_say(name):
    thing = getattr(plomdist, name)
    assert len((thing.__doc__ or "").split()) >= 5
    assert not thing.__doc__.startswith(f"{name}(")  # the default of a dataclass
    members = inspect.getmembers(thing) if inspect.isclass(thing) else []
    own = [
        (member, value)
        for member, value in members
        if not member.startswith("_")
        and (inspect.isfunction(value) or inspect.ismethod(value) or isinstance(value, property | cached_property))
    ]
    assert [member for member, value in own if not inspect.getdoc(value)] == []
