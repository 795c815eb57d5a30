"""Writes records in the form of cuDNN's API log."""

from math import prod

FORWARD = "CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR"


def record(function, fields, version="8907"):
    closing = "i! Time: 2025-01-01T00:00:00.0 (0d+0h+0m+0s since start)\ni! Process=1; Thread=1.\n"
    body = "".join(_lines(fields, 1))
    return f"\nI! CuDNN (v{version}) function {function}() called:\n{body}{closing}\n"


def _lines(fields, depth):
    indent = "i! " + "    " * depth
    for name, value in fields.items():
        if isinstance(value, dict):
            nested = {key: each for key, each in value.items() if key != "kind"}
            yield f"{indent}{name}: type={value.get('kind', 'descriptor')}:\n"
            yield from _lines(nested, depth + 1)
        elif isinstance(value, list | tuple):
            yield f"{indent}{name}: type=int; val=[{','.join(map(str, value))}];\n"
        else:
            yield f"{indent}{name}: type=value; val={value};\n"


def tensor(shape, data="FLOAT", last=False, type_key="dataType"):
    order = [0, *range(2, len(shape)), 1] if last else list(range(len(shape)))
    strides = [prod(shape[a] for a in order[order.index(axis) + 1 :]) for axis in range(len(shape))]
    return {type_key: f"CUDNN_DATA_{data} (0)", "dimA": shape, "strideA": strides}


def legacy_fields(x=(1, 8, 9, 9), w=(4, 8, 3, 3), data="FLOAT", last=False, algo="GEMM", **conv):
    axes = len(x) - 2
    layout = "CUDNN_TENSOR_NHWC (1)" if last else "CUDNN_TENSOR_NCHW (0)"
    return {
        "handle": {"streamId": "0x1f"},
        "xDesc": tensor(x, data, last),
        "wDesc": {"dataType": f"CUDNN_DATA_{data} (0)", "dimA": w, "format": layout},
        "convDesc": {
            "mode": "CUDNN_CROSS_CORRELATION (1)",
            "dataType": "CUDNN_DATA_FLOAT (0)",
            "mathType": "CUDNN_DEFAULT_MATH (0)",
            "padA": [0] * axes,
            "strideA": [1] * axes,
            "dilationA": [1] * axes,
            "groupCount": 1,
            **conv,
        },
        "algo": f"CUDNN_CONVOLUTION_FWD_ALGO_{algo} (2)",
        "workSpaceSizeInBytes": 1024,
        "yDesc": tensor((x[0], w[0], *x[2:]), data, last),
    }


def legacy(**options):
    return record("cudnnConvolutionForward", legacy_fields(**options))


def operation(x=(1, 8, 9, 9), w=(4, 4, 3, 3), upper=(1, 1), kind=FORWARD):
    def described(shape):
        return tensor(shape, "HALF", last=True, type_key="type")

    return {
        "kind": kind,
        "xDesc": described(x),
        "wDesc": described(w),
        "convDesc": {
            "computeType": "CUDNN_DATA_FLOAT (0)",
            "mode": "CUDNN_CROSS_CORRELATION (1)",
            "upperPadA": upper,
            "lowerPadA": (1, 1),
            "strideA": (1, 1),
            "dilationA": (1, 1),
        },
        "yDesc": described((*x[:1], *w[:1], *x[2:])),
    }


def in_plan(function, **options):
    plan = {"engine": {"opGraph": {"operation": operation(**options)}, "engine_id": 3}}
    return record(function, {"executionPlan": plan}, version="90300 75")
