"""`sweep --on` under a user's own Ansible set-up, with local hosts and a stand-in for bench."""

import json
import os
import resource

import pytest

from bench.errors import InputError
from bench.runner.fleet.hosts import find_hosts

# It passes `doctor`, and turns the plan into a complete run, with its own environment beside it.
STAND_IN = """
[ "$1" = sweep ] || exit 0
sleep 2
mkdir "$4"
env > "$4/environment"
sed 's/"complete": false/"complete": true/' "$2" > "$4/summary.json"
"""
ANSIBLE_CFG = """
[defaults]
task_timeout = 1
vault_password_file = password
[privilege_escalation]
become = True
become_exe = false
become_ask_pass = True
[tags]
run = all
"""
INVENTORY = """
all:
  hosts: {plain: {}, an alias: {}}
  vars:
    ansible_connection: local
    bench_command: sh stand-in.sh
    CUDA_VISIBLE_DEVICES: [0, 1]
    CUDNN_EMPTY:
    PIP_INDEX_URL: !vault SECRET
"""


def vaulted(text, password):
    from ansible.parsing.vault import VaultLib, VaultSecret

    return VaultLib([("default", VaultSecret(password.encode()))]).encrypt(text).decode()


def sweep_locally(product, ansible_cfg, *flags, **variables):
    home = product.folder
    (home / "stand-in.sh").write_text(STAND_IN)
    (home / "ansible.cfg").write_text(ansible_cfg)
    (home / "password").write_text("sesame")
    secret = json.dumps(vaulted("https://index", "sesame"))
    (home / "boards.yml").write_text(INVENTORY.replace("SECRET", secret))
    own = {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home),
        "ANSIBLE_CONFIG": str(home / "ansible.cfg"),
        "ANSIBLE_REMOTE_TMP": str(home / "remote"),
    }
    return product.sweep("--on", "boards.yml", "--fail-on=none", *flags, variables=own | variables)


@pytest.mark.slow
def test_more_boards_join_a_fleet_when_it_is_resumed_with_another_limit(product):
    config = "[defaults]\nvault_password_file = password\n"
    assert sweep_locally(product, config, "--limit", "plain").status == 0
    first = (product.out / "plain/summary.json").stat().st_mtime_ns
    assert not (product.out / "an alias").exists()

    assert sweep_locally(product, config, "--limit", "all", "--resume").status == 0
    assert (product.out / "an alias/summary.json").exists()
    assert (product.out / "plain/summary.json").stat().st_mtime_ns == first


@pytest.mark.slow
def test_settings_meant_for_other_playbooks_and_an_odd_locale_do_not_break_a_sweep(product):
    odd = {"ANSIBLE_STDOUT_CALLBACK": "oneline", "LC_ALL": "C", "LATIN": os.fsdecode(b"\xe9")}
    outcome = sweep_locally(product, ANSIBLE_CFG, **odd)

    assert outcome.status == 0, outcome.stderr
    for host in ("plain", "an alias"):
        environment = set((product.out / host / "environment").read_text().splitlines())
        assert {"CUDA_VISIBLE_DEVICES=0,1", "CUDNN_EMPTY="} <= environment
        assert "PIP_INDEX_URL=https://index" in environment


def test_a_prompt_for_the_vaults_password_is_an_error_and_no_endless_wait(product):
    outcome = sweep_locally(product, "[defaults]\nask_vault_pass = True\n")
    assert outcome.status == 2
    assert "Vault password" in outcome.stderr


def test_an_inventory_whose_name_is_not_utf8_is_refused(tmp_path):
    inventory = tmp_path / os.fsdecode(b"\xe9.ini")
    inventory.write_text("orin\n")
    with pytest.raises(InputError, match="not UTF-8"):
        find_hosts(str(inventory), None)


def test_no_room_for_temporary_files_is_an_error_that_says_so(product):
    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    arguments = ("sweep", product.config(), "--on", "a,b", "--dry-run")
    no_bytecode = {"PYTHONDONTWRITEBYTECODE": "1"}  # The limit would cut those files short.
    outcome = product.run(*arguments, variables=no_bytecode, preexec_fn=leave_no_room)
    assert outcome.status == 3
    assert "set TMPDIR" in outcome.stderr
