"""A contract for import-linter: nobody reaches past a package's interface."""

import ast
from pathlib import Path

from importlinter import Contract, ContractCheck, output


def may_import(importer, imported):
    """From outside a package, only its interface. That of a private package is its `__init__`. A
    public package also offers its public modules, and `_internal`."""
    parts = imported.split(".")
    for depth, child in enumerate(parts[1:], 1):
        package = ".".join(parts[:depth])
        hidden = "._" in package or (child.startswith("_") and child != "_internal")
        if (
            hidden
            and not f"{importer}.".startswith(f"{package}.")
            and child not in _offered(package)
        ):
            return False
    return True


def _offered(package):
    """The modules that a package's `__init__` imports from itself, to offer them whole."""
    tree = ast.parse(Path(*package.split("."), "__init__.py").read_text("utf-8"))
    own = [node for node in tree.body if getattr(node, "module", None) == package]
    return [alias.name for node in own for alias in node.names]


class Interfaces(Contract):
    def check(self, graph, verbose):
        breaches = [
            f"{importer} imports {imported}"
            for importer in sorted(graph.modules)
            for imported in graph.find_modules_directly_imported_by(importer)
            if not may_import(importer, imported)
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)
