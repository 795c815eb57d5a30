"""Reads the device that a preview is for: a shipped name, a JSON profile, or a run."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from bench.errors import InputError
from bench.files.decoding import decode
from bench.files.kinds import FileKind
from bench.files.limits import RUN_FILE
from bench.files.opening import opened
from bench.model.devices import NEWER_KEYS, SHIPPED_DEVICES, DescribedDevice, shipped_device
from bench.store.reader import decode_summary, read_summary
from bench.text import closest, listed, printable, quote

_CHOICES = f"Give one of {', '.join(SHIPPED_DEVICES)}, a JSON profile, or a run that stored one."
_PLANS_KEY = "GPUProfile"  # cuDNN's JSON of a plan holds the profile under this key.
_MOST_COUNT = 2**31 - 1
_MOST_BYTES = 2**63 - 1


def read_device(argument: str) -> DescribedDevice:
    """Returns the device that `--device` names. A shipped name wins over a file of that name."""
    names = {_folded(name): name for name in SHIPPED_DEVICES}
    if name := names.get(_folded(argument)):
        return shipped_device(name)
    path = Path(os.path.expanduser(argument))
    if not argument or not os.path.exists(path):
        match = closest(argument, SHIPPED_DEVICES, likeness=0.6)
        guess = f" Did you mean {match}?" if match else ""
        raise InputError(f"There is no device {quote(argument)}.{guess} {_CHOICES}")
    shown = printable(argument)
    try:
        profile = _profile_in(path, shown)
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {error.strerror}. {_CHOICES}") from None
    if profile is None:
        raise InputError(
            f"The run {shown} stored no device profile, which takes cuDNN 9.8 or newer. {_CHOICES}"
        )
    return DescribedDevice(_checked(NEWER_KEYS | profile, shown))


def _folded(name: str) -> str:
    return re.sub(r"^jetson|[-_ ]", "", name.lower())


def _profile_in(path: Path, shown: str) -> dict[str, Any] | None:
    if path.is_dir():
        return read_summary(path).device_profile
    with opened(path) as file:
        data = file.whole(RUN_FILE)
        if file.kind is FileKind.RUN:
            return decode_summary(data, file.name).device_profile
    try:
        found = msgspec.json.decode(decode(data), type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{shown} is not a device profile ({printable(str(error))}). {_CHOICES}"
        ) from None
    inner = found.get(_PLANS_KEY)
    return inner if isinstance(inner, dict) else found


def _checked(profile: dict[str, Any], shown: str) -> dict[str, Any]:
    """Returns the keys that cuDNN reads. It names a bad one, which cuDNN's own error does not."""
    example = shipped_device(SHIPPED_DEVICES[0]).profile
    if missing := [key for key in example if key not in profile]:
        raise InputError(
            f"The device profile in {shown} lacks {listed(missing, most=3)}. "
            "Add what is missing; docs/preview.md lists every key."
        )
    for key, usual in example.items():
        if not _is_like(profile[key], usual):
            raise InputError(
                f"The device profile in {shown} has {quote(str(profile[key]))} for {key}. "
                f"Write a value such as {msgspec.json.encode(usual).decode()}."
            )
    if profile["deviceVer"] % 10:  # cuDNN would rank engines for it all the same.
        raise InputError(
            f"The device profile in {shown} has {profile['deviceVer']} for deviceVer, which is no "
            "architecture. Write a value such as 870, for sm_87."
        )
    return {key: profile[key] for key in example}


def _is_like(value: object, usual: object) -> bool:
    if isinstance(usual, list):
        is_triple = isinstance(value, list) and len(value) == len(usual)
        return is_triple and isinstance(value, list) and all(map(_is_like, value, usual))
    if isinstance(usual, int):
        most = _MOST_BYTES if usual > _MOST_COUNT else _MOST_COUNT
        return type(value) is int and 0 <= value <= most
    return isinstance(value, str)
