"""Writes a run's best choices as a header for C or C++."""

from bench.model.axes import Embedding, Setting
from bench.model.case import StepKind, at_least_2d
from bench.model.geometry import Geometry
from bench.views.shipping.c_text import algorithm_constant, array, comment, constant, string
from bench.views.shipping.choices import LayerChoice, ShippedChoices

HEADER_START = "// cuDNN forward algorithms, chosen by bench."

_DECLARATION = """\
typedef struct {
    const char *layer;
    const char *setting; // the sequence, cache and variables that it was measured with
    int count;           // how often the layer occurs in its network
    // Sizes are as cuDNN was given them: a 1-D layer is 2-D, and int8's channels are padded.
    int axes;      // spatial ones: 2 or 3
    int input[5];  // N, C, then the spatial sizes, whatever the layout
    int filter[5]; // K, C per group, then the kernel's sizes
    int stride[3], pad[3], dilation[3];
    int groups;
    cudnnDataType_t data_type, compute_type;
    cudnnTensorFormat_t layout;
    int fused; // 1: for cudnnConvolutionBiasActivationForward with ReLU
    const char *precision; // such as "tf32", which has the same data types as "fp32"

    int certain; // 0: another algorithm may be faster, so measure again on a quiet machine
    cudnnConvolutionFwdAlgo_t algorithm;
    cudnnMathType_t math_type; // for cudnnSetConvolutionMathType
    size_t workspace_bytes;
} bench_choice;"""

_LOOKUP = """\
// Returns the first entry for a convolution of this shape, or NULL if none was measured.
// The arguments are as in bench_choice. A precision of NULL matches any.
static inline const bench_choice *bench_find_choice(
    const char *precision, cudnnTensorFormat_t layout, int fused, int axes, const int *input,
    const int *filter, const int *stride, const int *pad, const int *dilation) {
    const size_t spatial = (size_t)axes * sizeof(int), whole = spatial + 2 * sizeof(int);
    for (int i = 0; i < BENCH_CHOICES_COUNT; i++) {
        const bench_choice *each = &bench_choices[i];
        if (each->axes == axes && each->layout == layout && each->fused == (fused != 0) &&
            (!precision || !strcmp(each->precision, precision)) &&
            !memcmp(each->input, input, whole) && !memcmp(each->filter, filter, whole) &&
            !memcmp(each->stride, stride, spatial) && !memcmp(each->pad, pad, spatial) &&
            !memcmp(each->dilation, dilation, spatial))
            return each;
    }
    return NULL;
}"""


def choices_header(choices: ShippedChoices) -> str:
    """Returns the text of the whole header."""
    remarks = ["They hold for the board and the cuDNN below. On any other, measure again."]
    if choices.simulated:
        remarks.append("SIMULATED: they come from a simulator, and say nothing about any GPU.")
    facts = {"Started": choices.started, "JetPack": choices.jetpack, "CUDA": choices.cuda}
    facts["Power mode"] = choices.power_mode
    remarks += [f"{name}: {value}" for name, value in facts.items() if value]
    remarks += [*choices.warnings, *(f"No choice for {name}" for name in choices.without_choice)]
    macros = {
        "BOARD": string(choices.board or ""),
        "DEVICE": string(choices.device or ""),
        "CUDNN": string(choices.cudnn or ""),
        "CUDNN_VERSION": f"{choices.cudnn_number} // as cudnnGetVersion() returns it",
        "SIMULATED": str(int(choices.simulated)),
        "WORKSPACE_BYTES": f"{choices.workspace_bytes}ULL // one buffer that serves every layer",
        "COUNT": str(len(choices.layers)),
    }
    lines = [
        *(HEADER_START, *map(comment, remarks)),
        *("#ifndef BENCH_CHOICES_H", "#define BENCH_CHOICES_H", ""),
        *("#include <cudnn.h>", "#include <stddef.h>", "#include <string.h>", ""),
        *(f"#define BENCH_CHOICES_{name} {value}" for name, value in macros.items()),
        *("", _DECLARATION, ""),
        "static const bench_choice bench_choices[BENCH_CHOICES_COUNT] = {",
        *map(_entry, choices.layers),
        *("};", "", _LOOKUP, "", "#endif", ""),
    ]
    return "\n".join(lines)


def _entry(layer: LayerChoice) -> str:
    shape = _as_run(layer)
    (precision, _, sequence), unusual = Setting.of(layer).labels()  # The layout has its own field.
    setting = ", ".join((precision, sequence, *unusual))
    sizes = (shape.input, shape.filter, shape.stride, shape.pad, shape.dilation)
    fused = StepKind.CONV_BIAS_RELU.value in layer.sequence
    rows = (
        (string(layer.layer), string(setting), layer.count),
        (len(shape.kernel), *map(array, sizes), shape.groups),
        (constant(layer.storage), constant(layer.accumulation), constant(layer.layout), int(fused)),
        (string(layer.precision), int(layer.certain)),
        (algorithm_constant(layer.algorithm), constant(layer.math), f"{layer.workspace_bytes}ULL"),
    )
    entry = "    {" + ",\n     ".join(", ".join(map(str, row)) for row in rows) + "},"
    return entry if layer.certain else f"    {comment(f'Uncertain: {layer.doubt}.')}\n{entry}"


def _as_run(layer: LayerChoice) -> Geometry:
    images, channels, *sizes = layer.input
    padded = Geometry(
        (images, layer.padded_channels or channels, *sizes),
        layer.padded_filters or layer.filters,
        *(layer.kernel, layer.stride, layer.pad, layer.dilation, layer.groups),
    )
    return at_least_2d(padded, layer.embedding or Embedding.ROW)
