"""Reads a text from a module's source, without the time that importing the module would take."""

import ast
from functools import cache
from importlib.util import find_spec
from typing import Any


def described(module: str, name: str) -> str | None:
    """A function's docstring, a constant's value, or the `help` of a `Typer`."""
    for statement in _statements(module):
        match statement:
            case ast.FunctionDef() if statement.name == name:
                return ast.get_docstring(statement)
            case ast.Assign(targets=[ast.Name(id=target)], value=value) if target == name:
                if isinstance(value, ast.Call):
                    value = next(it.value for it in value.keywords if it.arg == "help")
                return str(ast.literal_eval(value))
    raise LookupError(f"{module} does not define {name}.")


@cache
def _statements(module: str) -> list[ast.stmt]:
    spec: Any = find_spec(module)
    text: str = spec.loader.get_source(module)
    return ast.parse(text).body
