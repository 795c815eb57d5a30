"""Imports a file and loads the result, as `bench import` and then `bench sweep` would."""

from bench.config.expand import plan_from_yaml
from bench.importers.config_text import config_text
from bench.importers.remarks import remarks
from bench.importers.source import read_inventory


class Imported:
    def __init__(self, path, *dimensions):
        inventory = read_inventory(path, dimensions)
        self.remarks = "\n".join(remarks(inventory))
        self.text = config_text(inventory, path.name) if inventory.counts else ""
        self.cases = plan_from_yaml(self.text, "config", "config").cases if self.text else ()
        self.layers = list({case.layer: case for case in reversed(self.cases)}.values())[::-1]

    @property
    def counts(self):
        return {case.geometry: case.count for case in self.layers}


def imported(folder, content, *dimensions):
    """The file's name says nothing of its format."""
    path = folder / "network"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Imported(path, *dimensions)
