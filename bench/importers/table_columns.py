"""Recognises the columns of a CSV of shapes by the many titles that people give them."""

import re
from collections.abc import Iterator, Sequence

NEEDED = (
    "A CSV needs a header row with input, filters and kernel, as in a config, "
    "or with c, h, w, k, r and s, as in cuDNN."
)
AXES = ("d", "h", "w")

_AXIS_WORDS = {"d": "d depth", "h": "h height y vertical", "w": "w width x horizontal length"}
_PER_AXIS = {
    "size": "input in image",
    "kernel": "kernel filter k f",
    "stride": "stride strides s",
    "pad": "pad padding p",
    "dilation": "dilation dil d",
}
_WHOLE = {
    "name": "name layer layername",
    "input": "input inputshape shape",
    "batch": "n batch batchsize",
    "channels": "c channels inchannels inputchannels cin ic",
    "size": "size inputsize imagesize hw",
    "size_d": "depth",
    "size_h": "h height",
    "size_w": "w width l length",
    "filters": "filters outchannels outputchannels numfilters cout oc",
    "kernel": "kernel kernelsize kernelshape filtersize ksize",
    "kernel_d": "t",
    "kernel_h": "r",
    "stride": "stride strides",
    "stride_h": "u",
    "stride_w": "v",
    "pad": "pad padding pads",
    "dilation": "dilation dilations",
    "groups": "g group groups groupcount",
    "count": "count occurrences",
    "precision": "precision dtype datatype",
    "layout": "layout",
}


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


def column_keys(titles: Sequence[str]) -> list[str | None]:
    """Returns the key that each column holds, such as `pad_h`, or None for an unknown title."""
    words = [re.sub(r"\([^()]*\)|\[[^][]*\]|[\W_]", "", title.casefold()) for title in titles]
    known = {_KEYS.get(word) for word in words}
    # cuDNN's K is the filters and its S the kernel's width. Papers mean kernel and stride.
    as_in_cudnn = "kernel_h" in known or not known & {"kernel", "filters"}
    letters = {
        "k": "kernel" if "filters" in known else "filters",
        "s": "kernel_w" if as_in_cudnn and "kernel_w" not in known else "stride",
        "d": "size_d" if "kernel_d" in known else "dilation",
    }
    if not as_in_cudnn:  # cuDNN's P is the output's height
        letters["p"] = "pad"
    return [letters.get(word) or _KEYS.get(word) for word in words]


def missing_columns(keys: Sequence[str | None]) -> list[str]:
    """Names what a layer needs and these columns lack."""
    given = {key.partition("_")[0] for key in keys if key}
    if "input" in given:
        given |= {"channels", "size"}
    needed = {
        "channels": "the input's channels",
        "size": "the input's size",
        "filters": "the filters",
        "kernel": "the kernel",
    }
    return [what for key, what in needed.items() if key not in given]
