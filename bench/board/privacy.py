"""Keeps the user's name, the host's name and home folders out of results."""

import contextlib
import os
import pwd
import re
import socket

# Where a path begins, not a later part of one.
_PATH_START = r"(?:(?<![\w./~-])|(?<=file://)|(?<=\s-[IL]))"
_NAME_START = r"(?<![A-Za-z0-9])"
_NAME_END = r"(?![A-Za-z0-9])"
_PART_END = r"(?![\w-]|\.\w)"
_ANY_HOME = r"(?:/var|/export)?/home/[\w@-]+(?:\.[\w@-]+)*"
# Folders that hold one entry for each user.
_PER_USER = r"(/media/|/mnt/|/scratch/|/users/|/data/|/tmp/|-of-|~)"

# Stock account and host names. They identify nobody, and are also the words of real paths and
# device names: site-packages/nvidia/cudnn, Orin (nvgpu).
_STOCK_NAMES = frozenset(
    {
        *("admin", "agx", "bench", "cuda", "cudnn", "desktop", "dev", "gpu", "home", "host"),
        *("jetson", "linux", "local", "localhost", "nano", "nvidia", "nx", "orin", "root"),
        *("tegra", "test", "thor", "ubuntu", "user", "xavier"),
    }
)


def scrub(text: str) -> str:
    """Replaces home folders by `~`, and names by `<user>` and `<host>`.

    A name may be an ordinary word, such as `max`. So one made of letters alone is replaced only
    where it stands as a name: in a path, around an `@`, or after `user` or `host`.
    """
    users, homes = _accounts()
    for home in sorted(homes, key=len, reverse=True):
        text = re.sub(_PATH_START + re.escape(home) + _PART_END, "~", text)
    text = re.sub(_PATH_START + _ANY_HOME, "~", text)
    host = socket.gethostname()
    # A host is often named after its user, so the longer name goes first.
    names = dict.fromkeys((host, host.partition(".")[0]), "host") | dict.fromkeys(users, "user")
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = _without_name(text, name, f"<{names[name]}>")
    return text


def _without_name(text: str, name: str, mask: str) -> str:
    literal = re.escape(name)
    text = re.sub(rf"(?<![\w.-]){literal}(?=@[\w<])|(?<=[\w>]@){literal}{_PART_END}", mask, text)
    text = re.sub(rf"{_PER_USER}{literal}{_PART_END}", rf"\1{mask}", text)
    label = r"((?i:user|login|logname|host)(?i:name)?(?:=|: | (?=['\"]))['\"]?)"
    text = re.sub(rf"{label}{literal}{_PART_END}", rf"\1{mask}", text)
    if name.lower() in _STOCK_NAMES or name.isdecimal():
        return text
    if not name.isalpha():
        return re.sub(_NAME_START + literal + _NAME_END, mask, text)
    part = re.compile(rf"(?<=/){literal}{_PART_END}")
    return re.sub(rf"{_PATH_START}~?/\S+", lambda path: part.sub(mask, path[0]), text)


def _accounts() -> tuple[set[str], set[str]]:
    """Returns the names and homes of this process's user and of any who called it through sudo."""
    users = {os.environ.get(variable, "") for variable in ("USER", "LOGNAME", "SUDO_USER")}
    homes = {os.environ.get("HOME", "")}
    with contextlib.suppress(KeyError):
        users.add(pwd.getpwuid(os.getuid()).pw_name)
    for user in users:
        with contextlib.suppress(KeyError):
            homes.add(pwd.getpwnam(user).pw_dir)
    absolute = {home for home in homes if home.startswith("/")}
    # A library's path is recorded with links resolved.
    absolute |= {os.path.realpath(home) for home in absolute}
    return users - {""}, {home.rstrip("/") for home in absolute} - {""}
