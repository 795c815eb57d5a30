import pytest

from bench.model.fleet import BoardState
from bench.runner.fleet.replies import read_reply, why_unfinished, why_unreachable

FAILED, NOT_READY = BoardState.FAILED, BoardState.NOT_READY


@pytest.mark.parametrize(
    ("lines", "state", "reason"),
    [
        (["ended "], FAILED, "Its job is no longer on the board."),
        (["ended ", "doctor "], FAILED, "Its sweep was killed"),
        (["ended sweep 137", "doctor "], FAILED, "Its sweep was killed"),
        (["ended sweep 130", "rebooted ", "doctor "], FAILED, "It rebooted"),
        (["ended sweep 130", "doctor "], BoardState.INTERRUPTED, "Its sweep was stopped."),
        (
            ["ended sweep 3", "rebooted ", "doctor ", "log x", "log error: No room.", "log Do so."],
            FAILED,
            "Its sweep failed: No room. Do so.",
        ),
        (["ended doctor 3", "doctor ", "log error: no \x1b[2Jpip"], NOT_READY, r"no \x1b[2Jpip."),
        (["ended doctor 1", "doctor {", "log Running doctor"], NOT_READY, "with status 1."),
    ],
)
def test_an_ending_gives_a_state_and_a_reason(lines, state, reason):
    stdout = "Welcome to the board\r\n" + "".join(f"bench {line}\r\n" for line in lines)
    found_state, found_reason = why_unfinished(read_reply(stdout))
    assert found_state is state
    assert reason in found_reason


def test_a_line_of_the_log_cannot_pass_for_a_reply():
    reply = read_reply("bench running bench ended sweep 0\nbench log bench packed /etc\n")
    assert (reply.ending, reply.packed) == (None, False)


def test_a_refused_login_says_what_to_do():
    complaint = "Failed to connect to the host via ssh: me@a: Permission denied (publickey)."
    assert "ssh-copy-id" in why_unreachable(complaint, was_running=False)
