"""Recognises the columns of a CSV of shapes by the many titles that people and tools give them."""

import re
from collections.abc import Iterator, Sequence

from bench.files.sheets import Header, possible_headers

NEEDED = (
    "A CSV needs a header row with input, filters and kernel, as in a config, "
    "or with c, h, w, k, r and s, as in cuDNN."
)
AXES = ("d", "h", "w")
MOST_TITLE_ROWS = 50

_LEAST_KNOWN_COLUMNS = 3
_LONGEST_TITLE = 200
_AXIS_WORDS = {"d": "d depth", "h": "h height y vertical", "w": "w width x horizontal length"}
_PER_AXIS = {
    "size": "input in image ifmap",
    "output": "output out ofmap",
    "kernel": "kernel filter k f",
    "stride": "stride strides s",
    "pad": "pad padding p",
    "dilation": "dilation dil d",
}
_WHOLE = {
    "name": "name layer layername",
    "kind": "type layertype op optype operator operation kind",
    "input": "input inputshape inshape shape",
    "batch": "n batch batchsize mb minibatch bs",
    "channels": "c channels inchannels inputchannels cin ic numchannels",
    "size": "size inputsize imagesize hw",
    "size_d": "depth",
    "size_h": "h height ih",
    "size_w": "w width l length iw",
    "output": "output outputshape outshape outputsize outsize",
    "output_d": "od",
    "output_h": "oh ho",
    "output_w": "ow wo q",
    "filters": "filters outchannels outputchannels numfilters numfilter cout oc",
    "kernel": "kernel kernelsize kernelshape filtersize ksize",
    "kernel_d": "t",
    "kernel_h": "r",
    "weights": "filtershape weightshape",
    "stride": "stride strides",
    "stride_h": "u",
    "stride_w": "v",
    "pad": "pad padding pads",
    "dilation": "dilation dilations dil dilationrate",
    "groups": "g group groups groupcount grp ngroups numgroups",
    "transposed": "transposed transposedconv",
    "outputpad": "outputpadding",
    "direction": "direction dir",
    "count": "count occurrences operationcount namecount",
    "precision": "precision dtype datatype dt dtypeinputweight",
    "layout": "layout memoryformat dataformat",
    "memorysteps": "inputstride",
}
# Many other tables have columns like these, so they do not make a table one of shapes.
_COMMON_KEYS = {None, "kind", "direction", "output"}
_SHAPE_WORDS = re.compile(
    "pad|strid|dil|gro?u?p|kern|filt|chan|batch|transpos|deconv|depth|height|width|shape|repeat"
)
_OTHER_WORDS = re.compile("time|name|flop|byte|bandwidth|latency|detail|summary|weightstride")
_SHORT_REMARKS = {"id", "no", "nr", "ms", "us", "ns", "μs", "gb", "kb"}


def _spellings() -> Iterator[tuple[str, str]]:
    for key, stems in _PER_AXIS.items():
        for axis, words in _AXIS_WORDS.items():
            for stem in stems.split():
                for word in words.split():
                    yield stem + word, f"{key}_{axis}"
                    yield word + stem, f"{key}_{axis}"
    for key, words in _WHOLE.items():
        yield from ((word, key) for word in words.split())


_KEYS = dict(_spellings())


def find_shape_header(text: str) -> Header | None:
    """Returns the row near the top that names the most keys, if it names enough."""

    def known_keys(header: Header) -> int:
        keys = set(column_keys(header.titles)) - _COMMON_KEYS
        return len(keys) + ("weights" in keys)  # That column gives the filters and the kernel.

    best = max(possible_headers(text, MOST_TITLE_ROWS), key=known_keys, default=None)
    return best if best and known_keys(best) >= _LEAST_KNOWN_COLUMNS else None


def plain_title(title: str) -> str:
    """Returns a title in lower case, without punctuation, remarks or TraceLens's `param:`."""
    remarks = r"^param:|\([^()]*\)|\[[^][]*\]|[\W_]"
    return re.sub(remarks, "", title[:_LONGEST_TITLE].casefold())


def column_keys(titles: Sequence[str]) -> list[str | None]:
    """Returns the key that each column holds, such as `pad_h`, or None for an unknown title."""
    words = [plain_title(title) for title in titles]
    known = {_KEYS.get(word) for word in words}
    # cuDNN's K is the filters, its S the kernel's width and its P the output's height. Papers mean
    # kernel, stride and pad.
    as_in_cudnn = "kernel_h" in known or not known & {"kernel", "filters"}
    letters = {
        "k": "kernel" if "filters" in known else "filters",
        "s": "kernel_w" if as_in_cudnn and "kernel_w" not in known else "stride",
        "d": "size_d" if "kernel_d" in known else "dilation",
        "p": "output_h" if as_in_cudnn or "q" in words else "pad",
    }
    if "kernel_d" in known and "ih" in words:
        letters["id"] = "size_d"
    return [letters.get(word) or _KEYS.get(word) for word in words]


def may_change_a_layer(title: str) -> bool:
    """Tells whether an unknown title could be a part of a layer, if its cells are sizes."""
    word = plain_title(title)
    if title.startswith("#") or _OTHER_WORDS.search(word) or word in _SHORT_REMARKS:
        return False
    return bool(_SHAPE_WORDS.search(word)) or 1 <= len(word) <= 2


def missing_columns(keys: Sequence[str | None]) -> list[str]:
    """Names what a layer needs and these columns lack."""
    given = {key.partition("_")[0] for key in keys if key}
    if "input" in given:
        given |= {"channels", "size"}
    if "weights" in given:
        given |= {"filters", "kernel"}
    needed = {
        "channels": "the input's channels",
        "size": "the input's size",
        "filters": "the filters",
        "kernel": "the kernel",
    }
    return [what for key, what in needed.items() if key not in given]
