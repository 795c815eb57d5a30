"""Finds the boards that `--on` and `--limit` name."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from bench.errors import InputError
from bench.runner.fleet.ansible_calls import Vaulted, Verbatim, list_inventory, require_ansible
from bench.text import printable

_PLAIN_NAME = re.compile(r"[\w.@-]+")
_LIKE_A_FILE = re.compile(r"/|\.(ini|ya?ml|json|toml|cfg|txt)$")


@dataclass(frozen=True)
class Host:
    """One host of an inventory.

    Ansible would run `{{ }}` in a name as a template. So a host with an unusual name is played
    under an alias, which has the same variables.
    """

    name: str
    alias: str  # the name that the playbook sees
    alias_variables: dict[str, Any]
    has_bench: bool  # whether it sets `bench_command`


@dataclass(frozen=True)
class Shelf:
    """The boards to sweep, and the inventory that says how to reach them."""

    source: str  # as Ansible's --inventory takes it
    hosts: list[Host]
    flags: tuple[str, ...]  # those that name these boards again, for a command to paste


def find_hosts(on: str, limit: str | None) -> Shelf:
    """Returns the hosts of an inventory or of a list of names, in their order."""
    source = _source(on)
    require_ansible()
    if limit is not None and not limit.strip():
        raise InputError("--limit is empty. Give a pattern of hosts or groups, or leave it out.")
    listing = json.loads(list_inventory(source, limit), object_hook=_unwrapped)
    variables = listing.pop("_meta", {}).get("hostvars", {})
    names = dict.fromkeys(name for group in listing.values() for name in group.get("hosts", ()))
    if not names:
        within = f" that --limit {printable(limit)} matches" if limit else ""
        raise InputError(f"{printable(on)} has no host{within}. Name at least one board.")
    hosts = [_host(str(name), variables.get(name, {})) for name in names]
    return Shelf(source, hosts, ("--on", on) if limit is None else ("--on", on, "--limit", limit))


def _source(on: str) -> str:
    path = os.path.expanduser(on)
    if on and os.path.exists(path):
        return os.path.abspath(path)
    if not on.strip(", ") or _LIKE_A_FILE.search(on):
        raise InputError(
            f"There is no inventory {printable(on) or 'in --on'}. Give an Ansible inventory, or "
            "the boards' names, as in --on orin1,orin2."
        )
    return f"{on},"  # The comma tells Ansible that this is a list.


def _unwrapped(found: dict[str, Any]) -> Any:
    """Undoes the wrapping in which Ansible lists text that is encrypted or is no template."""
    if set(found) == {"__ansible_vault"}:
        return Vaulted(found["__ansible_vault"])
    return Verbatim(found["__ansible_unsafe"]) if set(found) == {"__ansible_unsafe"} else found


def _host(name: str, variables: dict[str, Any]) -> Host:
    has_bench = bool(variables.get("bench_command"))
    if _PLAIN_NAME.fullmatch(name):
        return Host(name, name, {}, has_bench)
    alias = f"board-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"
    return Host(name, alias, {"ansible_host": Verbatim(name)} | variables, has_bench)
