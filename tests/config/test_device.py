"""What `--device` accepts, and what it says about the rest."""

import json

import msgspec
import pytest

from bench.config.device import read_device
from bench.errors import InputError
from bench.model.devices import NEWER_KEYS, SHIPPED_DEVICES, advice_if_unknown, shipped_device
from bench.store.reader import read_summary
from bench.store.writer import encode_summary
from tests.product import ROOT
from tests.simulator.device_profile import simulated_profile

T4 = shipped_device("t4").profile


def read(tmp_path, content):
    path = tmp_path / "gpu.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return read_device(str(path))


@pytest.mark.parametrize(
    ("name", "sm"), [("agx-orin", 87), ("Jetson AGX Orin", 87), ("rtx4090", 89), ("H100", 90)]
)
def test_a_shipped_name_is_an_approximation_however_it_is_spelt(name, sm):
    device = read_device(name)
    assert (device.sm, device.approximate) == (sm, True)


def test_shipped_profiles_have_the_simulators_keys_and_a_known_architecture():
    for device in map(shipped_device, SHIPPED_DEVICES):
        assert device.profile.keys() == simulated_profile().keys()
        assert advice_if_unknown(device.sm, (9, 24, 0)) is None


def test_an_older_profile_a_plan_and_a_file_from_windows_are_read(tmp_path):
    older = {key: value for key, value in T4.items() if key not in NEWER_KEYS}
    for content in (older, {"GPUProfile": T4}, json.dumps(T4).encode("utf-16")):
        device = read(tmp_path, content)
        assert (device.profile, device.approximate) == (T4, False)


def test_a_run_gives_the_profile_that_it_stored(tmp_path):
    summary = read_summary(min((ROOT / "results" / "h200").rglob("summary.json")))
    path = tmp_path / "summary.json"
    path.write_bytes(encode_summary(msgspec.structs.replace(summary, device_profile=T4)))
    assert read_device(str(tmp_path)).profile == read_device(str(path)).profile == T4
    path.write_bytes(encode_summary(msgspec.structs.replace(summary, device_profile=None)))
    with pytest.raises(InputError, match="stored no device profile"):
        read_device(str(tmp_path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not a device profile"),
        (b'{"deviceVer": 870', "is not a device profile"),
        (b"\x00\xff\x01", "is not a device profile"),
        ([T4], "is not a device profile"),
        ({key: T4[key] for key in T4 if key != "warpSize"}, "lacks warpSize"),
        (T4 | {"deviceVer": "7.5"}, "'7.5' for deviceVer"),
        (T4 | {"deviceVer": 875}, "875 for deviceVer, which is no architecture"),
        (T4 | {"multiProcessorCount": -1}, "for multiProcessorCount"),
        (T4 | {"maxBlockSize": [1]}, "for maxBlockSize"),
    ],
)
def test_a_malformed_profile_is_refused_with_its_fault(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean orin-nano"):
        read_device("orin-nanno")
