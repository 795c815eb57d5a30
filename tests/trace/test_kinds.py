import pytest

from bench.trace.kinds import kernel_kind
from tests.trace import stories
from tests.trace.program import MS, US, Program, findings

ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (stories.CONVOLUTION, "convolution"),
        ("sm86_xmma_fprop_implicit_gemm_tf32f32", "convolution"),
        ("void cudnn::detail::wgrad_alg0_engine<float>(int)", "convolution"),
        (stories.OFFSETS, "cudnn_helper"),
        ("winogradForwardData4x4", "cudnn_helper"),
        ("void cudnn::ops::nchwToNhwcKernel<float>(int)", "layout_transpose"),
        ("void cudnn::bn_bw_1C11_kernel_new<float>(int)", "normalisation"),
        ("vectorized_layer_norm_kernel", "normalisation"),
        ("volta_sgemm_64x64_nn", "matrix_product"),
        (ADD, "elementwise"),
        ("convert_colours", "other"),
    ],
)
def test_a_kernel_is_sorted_by_its_name(name, kind):
    assert kernel_kind(name) == kind


def test_kinds_add_up_to_the_busy_time_where_streams_overlap_and_the_scope_cuts():
    program = Program(start_ns=0)
    program.builder.op("sgemm", 0, 4 * MS, stream=1)
    program.builder.op(stories.CONVOLUTION, 3 * MS, 6 * MS, stream=2)
    program.builder.op(ADD, 4 * MS, 5 * MS, stream=1)
    (device,) = program.explained(from_ns=MS).devices
    assert device.busy_by_kind == {"matrix_product": 3 * MS, "convolution": 2 * MS}


@pytest.mark.parametrize(
    ("kernel", "kind"),
    [
        ("nchwToNhwcKernel", "layout_transposes"),
        ("bn_fw_inf_1C11_kernel_NCHW", "unfused_batch_norm"),
        (ADD, "unfused_elementwise"),
        ("bn_fw_tr_1C11_kernel_NCHW", None),  # Training needs the batch's statistics.
    ],
)
def test_avoidable_work_on_a_busy_gpu_is_a_finding_with_a_gain(kernel, kind):
    program = Program()
    for _ in range(10):
        program.launch(stories.CONVOLUTION, 400 * US)
        program.launch(kernel, 100 * US)
    explanation = program.explained()
    assert list(findings(explanation)) == ([kind] if kind else [])
    assert ("nothing to fix" in explanation.verdict) == (kind is None)
    if kind:
        assert explanation.findings[0].busy_ns == MS
        assert explanation.devices[0].replay.of(kind).span_ns == pytest.approx(4 * MS, rel=0.005)
