"""The commands that close a sweep's screen, pasted into a shell as a user would."""

import re
import subprocess

from tests.product import LAYER


def test_a_sweep_answers_on_one_screen_and_its_commands_run_as_pasted(product):
    product.out = product.folder / "it's a run"
    layers = [LAYER | {"name": "conv"}, LAYER | {"name": "$(other) layer", "filters": 16}]
    outcome = product.sweep(layers=layers)
    assert len(outcome.stdout.splitlines()) <= 50
    assert len(outcome.stderr.splitlines()) <= 10

    def paste(label):
        command = re.search(rf"^{label}  +((?:.*\\\n)*.*)", outcome.stdout, re.MULTILINE)[1]
        return subprocess.check_output(
            ["sh", "-c", command], cwd=product.folder, env=product.environment({}), text=True
        )

    assert "Idle time and gaps" in paste("One layer")
    paste("Ship it")
    assert "#define BENCH_CHOICES_COUNT 2" in (product.folder / "choices.h").read_text()
