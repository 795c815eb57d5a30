from tests.gpu_check.rehearsal import rehearse


def test_a_gpu_whose_l2_is_slower_than_its_memory_fails_the_check_of_the_peaks(tmp_path):
    outcome = rehearse(tmp_path, "peaks", SIM_SET="l2_gbps=100")
    (failed,) = outcome.claims("peaks", "failed")
    assert "GB/s in L2" in failed
    assert len(outcome.claims("peaks", "passed")) == 5
    assert outcome.status == 1
