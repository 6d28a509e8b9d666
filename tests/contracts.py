"""The rule of the layout that import-linter has no built-in contract for."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    """A module such as ``skfd.nn._batches`` is imported only from within ``skfd.nn``."""

    def check(self, graph, verbose):
        breaches = [
            f"{importer} -> {module}"
            for module in sorted(graph.modules)
            if module.startswith("skfd.") and "._" in module
            for importer in graph.find_modules_that_directly_import(module)
            if not f"{importer}.".startswith(module.partition("._")[0] + ".")
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)
