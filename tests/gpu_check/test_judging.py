from dataclasses import replace

import numpy as np
import pytest

from bench.analysis.idle import LossKind, TimeLost
from bench.gpu.timer import TimedBlock
from bench.model.summary import Pass, Repeat
from bench.worker.figures import PassBlocks
from tests.gpu_check.checks import agreement, host_delays, pytorch_kernels
from tests.gpu_check.findings import Findings, Result, Scale, Verdict, take_findings
from tests.gpu_check.planted import Measured
from tests.gpu_check.report import Report


def verdict_in(folder):
    result = Result("check", "?", optional=False)
    take_findings(folder, result)
    return result.verdict


@pytest.mark.parametrize(
    ("bench_ns", "c_ns", "c_mhz", "verdict"),
    [
        (101_900, 100_000, 1300, Verdict.PASSED),
        (102_100, 100_000, 1300, Verdict.FAILED),
        (97_900, 100_000, 1300, Verdict.FAILED),
        (5900, 5000, 1300, Verdict.PASSED),
        (6100, 5000, 1300, Verdict.FAILED),
        (5000, 5000, 1250, Verdict.INCONCLUSIVE),
        (5000, 5000, None, Verdict.INCONCLUSIVE),
    ],
)
def test_c_must_agree_within_2_percent_or_1_us_at_matching_clocks(
    tmp_path, bench_ns, c_ns, c_mhz, verdict
):
    agreement.judge(Findings(tmp_path), "case", [agreement.Pair(bench_ns, c_ns, 1300, c_mhz)])
    assert verdict_in(tmp_path) is verdict


@pytest.mark.parametrize(
    ("figures", "lost", "hiccup_ns", "verdict"),
    [
        ({}, {}, 0, Verdict.PASSED),
        ({"host_ns": 10_000}, {}, 0, Verdict.FAILED),
        ({"stall_ns": 0}, {}, 0, Verdict.FAILED),
        ({}, {"lost_ns": 700_000}, 0, Verdict.FAILED),
        ({}, {"lost_ns": 700_000}, 1_000_000, Verdict.FAILED),
        ({}, {"lost_ns": 900_000}, 0, Verdict.FAILED),
        ({}, {"lost_ns": 900_000}, 1_000_000, Verdict.INCONCLUSIVE),
        ({}, {"kind": LossKind.UNEXPLAINED}, 0, Verdict.FAILED),
        ({}, {"kind": LossKind.CLOCKS_DIFFER}, 0, Verdict.INCONCLUSIVE),
    ],
)
def test_a_misread_delay_fails_unless_the_hosts_own_stamps_explain_it(
    tmp_path, figures, lost, hiccup_ns, verdict
):
    stamps = np.cumsum([0, *[1_000_000, 10_000] * 10])
    stamps[5:] += hiccup_ns
    gathered = PassBlocks([TimedBlock(10, 0, stamps, int(stamps[-1]), None, None)])
    right = {"host_ns": 1_010_000, "queued_ns": 200_000, "stall_ns": 800_000}
    measured = Measured(
        Repeat(**right | figures),
        replace(TimeLost(LossKind.HOST_BOUND, 810_000, 0, 0), **lost),
        dict.fromkeys(Pass, gathered),
    )
    host_delays.judge_host(Findings(tmp_path), measured, 1_000_000)
    assert verdict_in(tmp_path) is verdict


def test_a_withdrawn_miss_stays_in_the_report_and_earlier_claims_stand(tmp_path):
    findings, result = Findings(tmp_path), Result("check", "?", optional=False)
    findings.expect(True, "earlier")
    assert not findings.withdraw_failures(0)
    mark = findings.mark()
    findings.expect(False, "missed")
    assert findings.withdraw_failures(mark)
    take_findings(tmp_path, result)
    assert [claim.text for claim in result.claims] == ["earlier"]
    assert result.answers == ["Measured again after a miss: missed."]


def test_a_check_that_finds_nothing_fails(tmp_path):
    assert verdict_in(tmp_path) is Verdict.FAILED


@pytest.mark.parametrize(
    ("required", "optional", "status"),
    [
        (Verdict.PASSED, Verdict.NOT_RUN, 0),
        (Verdict.RECORDED, Verdict.FAILED, 0),
        (Verdict.INCONCLUSIVE, Verdict.RECORDED, 3),
        (Verdict.TIMED_OUT, Verdict.RECORDED, 1),
    ],
)
def test_the_exit_status_follows_the_required_checks(required, optional, status):
    checks = [Result("a", "?", False, required), Result("b", "?", True, optional)]
    assert Report("now", "3.10", Scale.FULL, [], checks=checks).exit_status == status


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        (["_Z4convILi1EEvv", "b"], ["b", "void conv<1>()", "at::native::fill"], Verdict.PASSED),
        (["_Z4convILi1EEvv"], ["void conv<2>()"], Verdict.FAILED),
        (["b"], ["b", "b"], Verdict.FAILED),
        (["b"], ["at::native::conv_depthwise2d"], Verdict.INCONCLUSIVE),
        (["(unnamed)"], ["b"], Verdict.INCONCLUSIVE),
        (None, ["b"], Verdict.INCONCLUSIVE),
    ],
)
def test_pytorchs_cudnn_kernels_must_be_ours_by_their_whole_names(tmp_path, ours, theirs, verdict):
    pytorch_kernels.judge(Findings(tmp_path), "case", ours, theirs)
    assert verdict_in(tmp_path) is verdict
