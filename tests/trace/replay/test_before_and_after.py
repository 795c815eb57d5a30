"""Predictions against second runs on the simulator, in which the remedy is really applied."""

from tests.trace.replay.before_and_after import outcomes


def test_each_prediction_is_within_five_percent_of_the_second_run():
    # One test, since each worker of a parallel run would repeat a shared fixture.
    found = outcomes()
    assert [(case.title, each) for case, each in found if abs(each.error) > 0.05] == []

    by_fixes = {(case.title, case.fixes): each for case, each in found}
    # Subtracting the blamed idle time would promise 40%, and the wait's removal gains nothing.
    hidden = by_fixes["A wait, and a free behind it", "waits"]
    assert hidden.blamed_ns > 0.4 * hidden.before_ns
    assert hidden.after_ns > 0.97 * hidden.before_ns
    # Graphs cannot span the waits, and without graphs the host is the next limit.
    alone = by_fixes["The same, and the host is slow", "waits"]
    together = by_fixes["The same, with graphs too", "waits graphs"]
    assert together.after_ns < 0.6 * alone.after_ns
