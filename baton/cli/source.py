"""Reads a text from a module's source, without the time that importing the module would take."""

import ast
import re
from importlib.util import find_spec
from typing import Any


def described(module: str, name: str) -> str | None:
    """A function's docstring, a constant's value, or the `help` of a `Typer`."""
    spec: Any = find_spec(module)
    # A formatted module has two blank lines after each definition, so only a part is parsed.
    pattern = rf"^(?:def {name}\(|{name} = ).*?(?=\n\n\n|\Z)"
    found = re.search(pattern, spec.loader.get_source(module), re.MULTILINE | re.DOTALL)
    match ast.parse(found[0]).body[0] if found else None:
        case ast.FunctionDef() as function:
            return ast.get_docstring(function)
        case ast.Assign(value=ast.Call(keywords=keywords)):
            return str(ast.literal_eval(next(it.value for it in keywords if it.arg == "help")))
        case ast.Assign(value=value):
            return str(ast.literal_eval(value))
    raise LookupError(f"{module} does not define {name}.")
