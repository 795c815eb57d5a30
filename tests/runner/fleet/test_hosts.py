"""Which boards `--on` and `--limit` name, and the flags that make no sense with or without them."""

import json

import pytest

from bench.errors import InputError, MachineError
from bench.runner.fleet import ansible_calls
from bench.runner.fleet.hosts import find_hosts
from tests.product import LAYER

INVENTORY = "[orins]\norin[1:3]\n[others]\nthor\norin1\n[others:vars]\nbench_command=bench\n"


@pytest.fixture
def inventory(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_HOME", str(tmp_path / "ansible"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "boards.ini").write_text(INVENTORY)
    return "boards.ini"


def test_groups_ranges_and_their_variables_are_ansibles(inventory):
    hosts = find_hosts(inventory, "all:!orin3").hosts
    assert [(host.name, host.has_bench) for host in hosts] == [
        ("orin1", True),
        ("orin2", False),
        ("thor", True),
    ]


@pytest.mark.parametrize(("on", "names"), [("me@a,b:2222", ["me@a", "b"]), ("a.lab", ["a.lab"])])
def test_a_list_of_names_needs_no_file(inventory, on, names):
    assert [host.name for host in find_hosts(on, None).hosts] == names


def test_a_name_that_could_be_a_template_is_played_under_an_alias(inventory, tmp_path):
    """ansible-core 2.17 would otherwise connect to `x42`."""
    (tmp_path / "odd.yml").write_text(json.dumps({"all": {"hosts": {"x{{6*7}}": {}}}}))
    (host,) = find_hosts("odd.yml", None).hosts
    address = host.alias_variables["ansible_host"]
    assert "{" not in host.alias
    assert (address, type(address)) == ("x{{6*7}}", ansible_calls.Verbatim)


@pytest.mark.parametrize(
    ("on", "limit", "message"),
    [
        ("bords.ini", None, "There is no inventory bords.ini"),
        (",", None, "There is no inventory"),
        ("boards.ini", "nano*", "--limit"),
        ("boards.ini", " ", "--limit is empty"),
        ("broken.yaml", None, "Ansible cannot list the boards of .*broken.yaml"),
        ("empty.ini", None, "has no host"),
    ],
)
def test_a_bad_inventory_or_limit_is_refused(inventory, tmp_path, on, limit, message):
    (tmp_path / "broken.yaml").write_text("all:\n  hosts: [\n")
    (tmp_path / "empty.ini").write_text("[orins]\n")
    with pytest.raises(InputError, match=message):
        find_hosts(on, limit)


def test_without_ansible_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(ansible_calls, "find_spec", lambda _: None)
    with pytest.raises(MachineError, match=r"pip install .*\[fleet\]"):
        find_hosts("a,b", None)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--split"], "Name them with --on"),
        (["--limit", "a"], "Name them with --on"),
        (["--on", "a,b", "--board", "c"], "Leave out --board"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(product, flags, message):
    outcome = product.sweep(*flags)
    assert (outcome.status, product.out.exists()) == (2, False)
    assert message in outcome.stderr


def test_a_dry_run_names_the_boards_and_contacts_none(product, inventory):
    layers = [LAYER | {"name": name} for name in "abc"]
    flags = ("--on", inventory, "--limit", "others", "--split", "--dry-run", "--json")
    outcome = product.sweep(*flags, layers=layers)

    assert (outcome.status, product.out.exists()) == (0, False)
    assert "2 boards would share this plan: orin1 (2 layers) and thor (1 layer)." in outcome.stderr
    assert len(json.loads(outcome.stdout)["cases"]) == 3
