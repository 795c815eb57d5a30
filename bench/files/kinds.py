"""Tells from its content what a file is, for every command, and says what to do with it."""

import re
from enum import Enum
from pathlib import Path

from bench.errors import InputError
from bench.files.decoding import decode, decode_sheet
from bench.files.shape_columns import find_shape_header
from bench.files.trace_columns import SUMMARY_HEADER, find_header, is_other_report, is_trace_header
from bench.invocation import command
from bench.text import printable

HEAD_BYTES = 1 << 16  # Most kinds show within this much of a file.
SNIFFED_BYTES = (4 << 20) + 1  # This is a whole config, and a byte that shows a longer file.
LOG_OPENING = "CuDNN (v"
LOG_VARIABLES = "CUDNN_LOGINFO_DBG=1 CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=cudnn.log"
RECORD_WITH_NSYS = "nsys profile -t cuda,nvtx,osrt PROGRAM"

_TO_ONNX = "Export the model to ONNX, and give that to import or sweep."
_TO_LOG = f"For its layers, give import the log of a run with: {LOG_VARIABLES}"
_TO_CSV = "Put its shapes in a CSV with the columns {}, and give that to import."
_USES = {
    "import": "To get its layers as a config",
    "sweep": "To measure its layers",
    "explain": "To see why the GPU was idle",
    "report": "To see its results",
}


class FileKind(Enum):
    """A kind of file: its name in a sentence, and the commands that read it or else a next step."""

    CONFIG = "a config", ("sweep",)
    RUN = "a run's summary", ("report",)
    FLEET = "a fleet's record", ("report",)
    ONNX = "an ONNX model", ("import", "sweep")
    CUDNN_LOG = "a cuDNN API log", ("import", "sweep")
    SHAPE_TABLE = "a CSV of shapes", ("import", "sweep")
    TORCH_ERROR = "PyTorch's description of a convolution", ("import", "sweep")
    DARKNET = "a Darknet cfg", ("import", "sweep")
    TRTEXEC_LAYERS = "trtexec's list of layers", ("import", "sweep")
    TORCH_TRACE = "a PyTorch profiler trace", ("explain", "import")
    ORT_PROFILE = "an ONNX Runtime profile", ("explain",)
    XLA_PROFILE = "a TensorFlow or JAX profile", ("explain",)
    CHROME_TRACE = "a trace in Chrome's JSON", ("explain",)
    SQLITE = "a SQLite file, such as a profiler's trace", ("explain",)
    NSIGHT_SYSTEMS = "an Nsight Systems report", ("explain",)
    CSV_TRACE = "a profiler's trace in CSV", ("explain",)
    NVPROF_SUMMARY = "nvprof's summary", ("explain",)

    ZIP = (
        "a zip archive, a workbook or a checkpoint",
        "Unpack it. Save a workbook as CSV, or export a checkpoint to ONNX.",
    )
    EXCEL = "an Excel workbook", "Save the sheet as CSV."
    COMPRESSED = "compressed with zstd, xz or bzip2", "Unpack it first."
    GZIP = "a gzip file", "Unpack it first."
    TAR = "a tar archive", "Unpack it first."
    GIT_LFS = "only a Git LFS pointer", "Fetch the file with: git lfs pull"
    PICTURE = "a picture or a PDF", "Give the file that it shows."
    WEB_PAGE = "a web page", "Download the raw file, or give the run that the page was made from."
    PICKLE = "a pickle, such as a PyTorch checkpoint", _TO_ONNX
    HDF5 = "an HDF5 file, such as a Keras model", _TO_ONNX
    TFLITE = "a TensorFlow Lite model", _TO_ONNX
    CAFFE = "a Caffe prototxt", _TO_ONNX
    WEIGHTS = "a file of weights with no graph", _TO_ONNX
    ORT_MODEL = "a model in ONNX Runtime's own format", "Give import the ONNX model behind it."
    TENSORRT = (
        "a TensorRT engine",
        (
            "Give import the ONNX model that it was built from, or the file that "
            "trtexec --loadEngine=FILE --exportLayerInfo=layers.json writes."
        ),
    )
    TRTEXEC_TIMES = (
        "trtexec's timings, which show no kernels",
        (
            "For idle time, give explain the report of: nsys profile -t cuda,nvtx trtexec ... "
            "For layers, give import the file of: "
            "trtexec --profilingVerbosity=detailed --exportLayerInfo=layers.json ..."
        ),
    )
    XLA_TEXT = "text from XLA, the compiler of JAX and TensorFlow", _TO_LOG
    XPLANE = (
        "a TensorFlow or JAX profile in protobuf",
        "Give explain the .trace.json.gz file beside it, or the one that the trace viewer saves.",
    )
    MIOPEN = (
        "a list of MIOpenDriver commands, for AMD's library",
        _TO_CSV.format("n,c,h,w,k,r,s,pad_h,pad_w,stride_h,stride_w (-y and -x are r and s)"),
    )
    ONEDNN = (
        "oneDNN's verbose log or problem list",
        _TO_CSV.format("mb,ic,ih,iw,oc,kh,kw,sh,sw,ph,pw"),
    )
    TEGRASTATS = (
        "a tegrastats log, which shows no kernels",
        f"Record a trace for explain: {RECORD_WITH_NSYS}",
    )
    NSIGHT_COMPUTE = (
        "from Nsight Compute, the wrong tool for gaps: it replays kernels and has no timeline",
        f"Record one for explain with Nsight Systems: {RECORD_WITH_NSYS}",
    )
    NSYS_OTHER_REPORT = (
        "an nsys report with no GPU timeline in it: a summary, or host calls alone",
        "Give explain the SQLite export, or the CSV of: nsys stats -r cuda_gpu_trace -f csv",
    )
    NVVP_SESSION = (
        "a Visual Profiler session in XML, which holds settings and no trace",
        "Record one for explain with nvprof -o FILE PROGRAM",
    )
    NVPROF_TEXT = (
        "nvprof's trace as aligned text, which rounds its times",
        "Record again with nvprof -o FILE, or add --csv -u ns, and give that to explain.",
    )
    NVPROF_EMPTY = (
        "output which says that nvprof saw no kernels",
        "Check that the program used the GPU, and that nvprof supports it; on newer GPUs run: "
        + RECORD_WITH_NSYS,
    )

    def __init__(self, noun: str, use: tuple[str, ...] | str) -> None:
        self.noun = noun
        self.commands = () if isinstance(use, str) else use
        self._advice = use if isinstance(use, str) else ""

    def next_step(self, path: Path) -> str:
        """Returns what to do with a file of this kind, as lines that follow a sentence."""
        uses = (f"\n{_USES[name]}: {printable(command(name, path))}" for name in self.commands)
        return "".join(uses) or f" {self._advice}"


# Each pattern matches at the very start of a file.
_BY_BYTES = {
    FileKind.ONNX: rb"\x08",  # the tag of a model's first field, which protobuf writers put first
    FileKind.SQLITE: rb"SQLite format 3\0",
    FileKind.NSIGHT_SYSTEMS: rb"NVIDIA Tegra Profiler Report",  # on desktop GPUs too
    FileKind.NSIGHT_COMPUTE: rb"NVR\0",
    FileKind.TENSORRT: rb"ftrt|ptrt",
    FileKind.PICKLE: rb"\x80[\x02-\x05]",
    FileKind.HDF5: rb"\x89HDF",
    FileKind.PICTURE: rb"\x89PNG|\xff\xd8\xff|%PDF-",
    FileKind.EXCEL: rb"\xd0\xcf\x11\xe0",
    FileKind.ZIP: rb"PK\x03\x04",
    FileKind.GZIP: rb"\x1f\x8b",
    FileKind.COMPRESSED: rb"\x28\xb5\x2f\xfd|\xfd7zXZ|BZh",
    FileKind.TAR: rb".{257}ustar[ \0]",
    FileKind.GIT_LFS: rb"version https://git-lfs",
    FileKind.TFLITE: rb"...\0TFL3",
    FileKind.ORT_MODEL: rb"...\0ORTM",
    FileKind.WEIGHTS: rb'GGUF|\x93NUMPY|....\0{4}\{"',
    FileKind.XPLANE: rb"\n.{1,12}\x12./(host|device):",
}
# Each of the remaining patterns may match anywhere in the head, and the first kind wins.
_LAYERS_KEY = r"""(?im)(^|[{,])[ \t]*["']?layers["']?[ \t]*:[ \t]*($|[-\[{#&*])"""
_BY_JSON = {
    FileKind.FLEET: r'\A\s*\{\s*"format"\s*:\s*\d+\s*,\s*"(id|boards)"\s*:',
    FileKind.RUN: r'\A\s*\{\s*"format"\s*:',
    FileKind.ORT_PROFILE: r'"cat"\s*:\s*"(Session|Node)"',
    FileKind.TORCH_TRACE: (
        r'"(schemaVersion|deviceProperties)"\s*:|"cat"\s*:\s*"(cpu_op|Operator|cuda_runtime)"'
    ),
    FileKind.XLA_PROFILE: r'"name"\s*:\s*"[^"]{0,80}/(host:CPU|(device:GPU|gpu):[0-9])',
    FileKind.CHROME_TRACE: r'"(traceEvents|ph)"\s*:',
    FileKind.TRTEXEC_LAYERS: r'"(LayerType|Bindings)"\s*:|"Layers"\s*:\s*\[\s*"',
    FileKind.TRTEXEC_TIMES: r'"(startComputeMs|averageMs)"\s*:',
}
_BY_TEXT = {
    FileKind.DARKNET: r"(?im)^[ \t]*\[(net|network)\][ \t]*$",
    FileKind.NVVP_SESSION: r"<session\b",
    FileKind.WEB_PAGE: r"(?i)\A\s*<(!doctype html|html)",
    FileKind.NSIGHT_COMPUTE: r'(?m)^==PROF==|GPU Speed Of Light|"Section Name","Metric Name"',
    FileKind.NVPROF_TEXT: r"(?m)^ +Start +Duration +Grid Size",
    FileKind.NVPROF_EMPTY: r"No kernels were profiled",
    FileKind.NSYS_OTHER_REPORT: r"(?m)^ *Time ?\(%\) +Total Time",
    FileKind.MIOPEN: r"MIOpenDriver +conv",
    FileKind.XLA_TEXT: r"__cudnn\$conv|slow_operation_alarm|\AHloModule ",
    FileKind.ONEDNN: r"(onednn|dnnl|mkldnn)_verbose,|ic[0-9]+_?(oc[0-9]+_?)?i[dhw][0-9]+",
    FileKind.CAFFE: r'type: *"Convolution"',
    FileKind.TEGRASTATS: r"RAM [0-9]+/[0-9]+MB \(lfb",
    FileKind.TRTEXEC_TIMES: r"&&&& RUNNING TensorRT\.trtexec",
}
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*(\{|\]|$))')
_RUN_KEY = re.compile(r'"(format|cases|environment)"\s*:')
_TORCH_ERROR = re.compile(r"ConvolutionParams\s|net = torch\.nn\.Conv[123]d\([^\n]{0,200}groups=")


def kind_of(start: bytes) -> FileKind | None:
    """Returns what a file is, or None. `start` is its first `SNIFFED_BYTES`, or fewer."""
    for kind, pattern in _BY_BYTES.items():
        if re.match(pattern, start, re.DOTALL):
            return kind
    head = decode_sheet(start[:HEAD_BYTES])
    if is_json(head) and (found := _json_kind(head)):
        return found
    # A log can hold any of the application's own output, and a config's comments any text.
    text = decode(start)
    if text.startswith(f"I! {LOG_OPENING}") or f"\nI! {LOG_OPENING}" in text:
        return FileKind.CUDNN_LOG
    if '"LayerType":' in head:  # Its "Layers" would pass for a config's, were the JSON damaged.
        return FileKind.TRTEXEC_LAYERS
    if re.search(_LAYERS_KEY, head):
        return FileKind.CONFIG
    if find_header(head, is_trace_header):
        return FileKind.CSV_TRACE
    if SUMMARY_HEADER.search(head):
        return FileKind.NVPROF_SUMMARY
    if re.search(r"CuDNN \(v[0-9 ]+\) function \w+\(\) called:\s.{0,200}type=", text):
        return FileKind.CUDNN_LOG
    if _TORCH_ERROR.search(text):
        return FileKind.TORCH_ERROR
    return _other_text_kind(head)


def is_json(text: str) -> bool:
    """Tells whether a text begins as a JSON object or a list of objects does."""
    return bool(_JSON.match(text))


def is_binary(start: bytes) -> bool:
    """Tells whether a file's start holds control characters that no text has."""
    return bool(re.search(r"[\x00-\x08\x0e-\x1a]", decode(start[:HEAD_BYTES])))


def wrong_kind(path: Path, kind: FileKind, wanted: str) -> InputError:
    """Returns the error for a file that is not what a command wants, such as "a run"."""
    contrast = f", not {wanted}" if kind.commands else ""
    return InputError(f"{printable(str(path))} is {kind.noun}{contrast}.{kind.next_step(path)}")


def _json_kind(head: str) -> FileKind | None:
    found = _first_match(_BY_JSON, head)
    return found or (FileKind.RUN if _RUN_KEY.search(head) else None)


def _other_text_kind(head: str) -> FileKind | None:
    if not is_json(head) and find_shape_header(head):
        return FileKind.SHAPE_TABLE
    if found := _first_match(_BY_TEXT, head):
        return found
    if find_header(head, is_other_report):
        return FileKind.NSYS_OTHER_REPORT
    return FileKind.CUDNN_LOG if f"! {LOG_OPENING}" in head else None


def _first_match(patterns: dict[FileKind, str], text: str) -> FileKind | None:
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, text)), None)
