"""Writes a run's best choices as a header for C or C++."""

from collections.abc import Sequence

from bench.model.axes import Embedding, Setting
from bench.model.case import CONVOLUTIONS, StepKind, at_least_2d
from bench.model.geometry import Geometry
from bench.views.shipping.c_text import algorithm_constant, array, comment, constant, string
from bench.views.shipping.choices import LayerChoice, ShippedChoices

HEADER_START = "// cuDNN forward algorithms, chosen by bench."  # This marks a file to replace.
_OTHER_CALLS = "It also holds engines, backward passes or conv_bias: see bench_calls."

_LAYER_FIELDS = """\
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
    cudnnTensorFormat_t layout;"""

_DECLARATION = f"""\
typedef struct {{
{_LAYER_FIELDS}
    int fused; // 1: for cudnnConvolutionBiasActivationForward with ReLU
    const char *precision; // such as "tf32", which has the same data types as "fp32"

    int certain; // 0: another algorithm may be faster, so measure again on a quiet machine
    cudnnConvolutionFwdAlgo_t algorithm;
    cudnnMathType_t math_type; // for cudnnSetConvolutionMathType
    size_t workspace_bytes;
}} bench_choice;"""

_CALL_DECLARATION = f"""\
typedef enum {{ BENCH_LEGACY, BENCH_GRAPH }} bench_api;
typedef enum {{ BENCH_FORWARD, BENCH_BACKWARD_DATA, BENCH_BACKWARD_FILTER }} bench_direction;
typedef enum {{ BENCH_CONV, BENCH_CONV_BIAS, BENCH_CONV_BIAS_RELU }} bench_fusion;

// A choice in either API and any direction. Its sizes are those of the forward convolution.
typedef struct {{
{_LAYER_FIELDS}
    bench_fusion fusion;
    const char *precision;
    bench_api api;
    bench_direction direction;

    int certain;
    int algorithm;             // legacy: a value of that direction's enum; graph: -1
    cudnnMathType_t math_type; // legacy only
    long long engine;          // graph: for CUDNN_ATTR_ENGINE_GLOBAL_INDEX; legacy: -1
    int knob_count;
    struct {{
        int type;        // a cudnnBackendKnobType_t, for CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE
        long long value; // for CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE
    }} knobs[BENCH_CALLS_MOST_KNOBS];
    size_t workspace_bytes;
}} bench_call;"""

_SHAPE_PARAMETERS = """\
    int axes, const int *input, const int *filter, const int *stride, const int *pad,
    const int *dilation"""

_SAME_SHAPE = """\
            each->axes == axes && each->layout == layout &&
            (!precision || !strcmp(each->precision, precision)) &&
            !memcmp(each->input, input, whole) && !memcmp(each->filter, filter, whole) &&
            !memcmp(each->stride, stride, spatial) && !memcmp(each->pad, pad, spatial) &&
            !memcmp(each->dilation, dilation, spatial)"""

_SIZES = "    const size_t spatial = (size_t)axes * sizeof(int), whole = spatial + 2 * sizeof(int);"

_LOOKUP = f"""\
// Returns the first entry for a convolution of this shape, or NULL if none was measured.
// The arguments are as in bench_choice. A precision of NULL matches any.
static inline const bench_choice *bench_find_choice(
    const char *precision, cudnnTensorFormat_t layout, int fused,
{_SHAPE_PARAMETERS}) {{
{_SIZES}
    for (int i = 0; i < BENCH_CHOICES_COUNT; i++) {{
        const bench_choice *each = &bench_choices[i];
        if (each->fused == (fused != 0) &&
{_SAME_SHAPE})
            return each;
    }}
    return NULL;
}}"""

_CALL_LOOKUP = f"""\
// Returns the first entry for this call, or NULL if none was measured.
// The arguments are as in bench_call. A precision of NULL matches any.
static inline const bench_call *bench_find_call(
    bench_api api, bench_direction direction,
    const char *precision, cudnnTensorFormat_t layout, bench_fusion fusion,
{_SHAPE_PARAMETERS}) {{
{_SIZES}
    for (int i = 0; i < BENCH_CALLS_COUNT; i++) {{
        const bench_call *each = &bench_calls[i];
        if (each->api == api && each->direction == direction && each->fusion == fusion &&
{_SAME_SHAPE})
            return each;
    }}
    return NULL;
}}"""

_NO_FORWARD_ALGORITHM = "// No choice is a legacy forward algorithm, so there is no bench_choices."


def choices_header(choices: ShippedChoices) -> str:
    """Returns the text of the whole header."""
    remarks = ["They hold for the board and the cuDNN below. On any other, measure again."]
    if choices.calls != choices.layers:
        remarks.insert(0, _OTHER_CALLS)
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
        *("", *_forward_table(choices.layers)),
        *(_call_table(choices.calls) if choices.calls != choices.layers else ()),
        *("#endif", ""),
    ]
    return "\n".join(lines)


def _forward_table(layers: Sequence[LayerChoice]) -> list[str]:
    """Returns the lines of `bench_choices`. C has no empty arrays, so it may be left out."""
    if not layers:
        return [_NO_FORWARD_ALGORITHM, ""]
    return [
        *(_DECLARATION, ""),
        "static const bench_choice bench_choices[BENCH_CHOICES_COUNT] = {",
        *map(_forward_entry, layers),
        *("};", "", _LOOKUP, ""),
    ]


def _call_table(calls: Sequence[LayerChoice]) -> list[str]:
    return [
        f"#define BENCH_CALLS_COUNT {len(calls)}",
        f"#define BENCH_CALLS_MOST_KNOBS {max(1, *(len(call.knobs) for call in calls))}",
        *("", _CALL_DECLARATION, ""),
        "static const bench_call bench_calls[BENCH_CALLS_COUNT] = {",
        *map(_call_entry, calls),
        *("};", "", _CALL_LOOKUP, ""),
    ]


def _forward_entry(layer: LayerChoice) -> str:
    return _entry(
        layer,
        int(StepKind.CONV_BIAS_RELU in layer.sequence),
        (string(layer.precision), int(layer.certain)),
        (algorithm_constant(layer.algorithm), constant(layer.math), f"{layer.workspace_bytes}ULL"),
    )


def _call_entry(call: LayerChoice) -> str:
    fusion = next((kind for kind in CONVOLUTIONS if kind in call.sequence), StepKind.CONV)
    if call.engine is None:
        algorithm, engine = algorithm_constant(call.algorithm, call.direction), -1
    else:
        algorithm, engine = "-1", call.engine
    knobs = f"{{{', '.join(map(array, call.knobs or [(0, 0)]))}}}"
    return _entry(
        call,
        f"BENCH_{fusion.name}",
        (string(call.precision), f"BENCH_{call.api.name}", f"BENCH_{call.direction.name}"),
        (int(call.certain), algorithm, constant(call.math)),
        (engine, len(call.knobs), knobs, f"{call.workspace_bytes}ULL"),
    )


def _entry(layer: LayerChoice, fusion: object, *own_rows: Sequence[object]) -> str:
    """Returns an initialiser: the fields that both structs start with, and then its own."""
    shape = _as_run(layer)
    (precision, _, sequence), unusual = Setting.of(layer).labels()  # The layout has its own field.
    setting = ", ".join((precision, sequence, *unusual))
    sizes = (shape.input, shape.filter, shape.stride, shape.pad, shape.dilation)
    rows = (
        (string(layer.layer), string(setting), layer.count),
        (len(shape.kernel), *map(array, sizes), shape.groups),
        (constant(layer.storage), constant(layer.accumulation), constant(layer.layout), fusion),
        *own_rows,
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
