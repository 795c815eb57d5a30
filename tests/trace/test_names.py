import pytest

from bench.trace import names


@pytest.mark.parametrize(
    ("name", "label"),
    [
        (
            "_ZN5cudnn4gemm20computeOffsetsKernelENS0_20ComputeOffsetsParamsE",
            "computeOffsetsKernel [helper: offsets]",
        ),
        (
            "void cudnn::ops::nchwToNhwcKernel<float, (bool)0>(int)",
            "nchwToNhwcKernel [helper: transpose]",
        ),
        ("void nhwcAddPaddingKernel<__half>(int, int)", "nhwcAddPaddingKernel [helper: padding]"),
        ("void cudnn::detail::implicit_convolve_sgemm<float, 5>(int)", "implicit_convolve_sgemm"),
        ("_5x_cudnn_ampere_scudnn_128x64_relu_nn_v1", "_5x_cudnn_ampere_scudnn_128x64_relu_nn_v1"),
        ("void at::(anonymous namespace)::pool<float>(int)", "pool"),
        (
            "void at::vectorized_elementwise_kernel<4, at::FillFunctor<float>>(int)",
            "elementwise<FillFunctor>",
        ),
        (
            "void cutlass::Kernel<cutlass_80_simt_sgemm>(T1::Params)",
            "Kernel<cutlass_80_simt_sgemm>",
        ),
        (  # cuDNN 9.14's FFT algorithm launched this and the next on an H200.
            "std::enable_if<true, void>::type internal::gemvx::kernel<int, Ex<float2> >(int)",
            "gemvx::kernel",
        ),
        (
            "_ZN3DSE10vector_fftILi1ELi2ELi256ELi16ELi16ELi1Eff6float2EEvPT7_S3_i4int3S4_",
            "vector_fft [helper: transform]",
        ),
        ("std::enable_if<!(T7<2>), void>::type ns::gemv<int>(int)", "gemv"),
        ("void wrapper<computeOffsetsKernel>(int)", "wrapper"),
        ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD"),
        ("_Znot mangled", "_Znot mangled"),
        ("::", "::"),
        ("", ""),
    ],
)
def test_names_are_demangled_shortened_and_marked(name, label):
    assert names.kernel_label(name) == label


def test_the_cpp_runtime_gives_the_parameters_too():
    assert names.demangle("_Z5saxpyPdi") == "saxpy(double*, int)"


def test_names_stay_readable_without_a_cpp_runtime(monkeypatch):
    monkeypatch.setattr(names, "_demangler", lambda: None)
    assert names.demangle("_ZN5cudnn6detail4gemmIfEEvi") == "cudnn::detail::gemm"
    assert names.demangle("_Z5saxpy6float2") == "saxpy"


XMMA = "sm80_xmma_wgrad_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize128x128x32_g1"


@pytest.mark.parametrize(
    ("name", "role"),
    [
        (f"{XMMA}_execute_kernel__5x_cudnn", None),
        (f"{XMMA}_execute_segment_k_on_kernel__5x_cudnn", None),
        (f"{XMMA}_execute_split_k_kernel__5x_cudnn", "reduction"),
        ("void cudnn::cnn::reduce_wgrad_nchw_helper<float, float>(void*)", "reduction"),
        ("void foldedNhwcToNchwKernel<float>(int)", "transpose"),
        ("void cudnn::cnn::wgrad_alg0_engine<float, 128>(int)", None),
    ],
)
def test_the_helpers_of_engines_are_told_from_their_main_kernels(name, role):
    assert names.helper_role(name) == role


def test_a_cut_name_keeps_the_end_that_tells_an_engines_kernels_apart():
    label = names.kernel_label(f"{XMMA}_execute_kernel__5x_cudnn", 60)
    assert label.startswith("sm80_xmma_wgrad")
    assert label.endswith("128x128x32_g1")
