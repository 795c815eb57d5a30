"""Made-up /sys, /proc and /etc trees, laid out as each board lays them out."""

import os

CPUFREQ = "sys/devices/system/cpu/cpufreq"
THERMAL = "sys/class/thermal"
ORIN_GPU = "sys/class/devfreq/17000000.gpu"
OVERCURRENT = "sys/class/hwmon/hwmon4"


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    return root


def devfreq(node, low_mhz, high_mhz):
    folder = f"sys/class/devfreq/{node}"
    return {
        f"{folder}/min_freq": int(low_mhz * 1e6),
        f"{folder}/cur_freq": int(low_mhz * 1e6),
        f"{folder}/max_freq": int(high_mhz * 1e6),
        f"{folder}/governor": "nvhost_podgov",
    }


def cluster(number, low_mhz, high_mhz):
    folder = f"{CPUFREQ}/policy{number}"
    return {
        f"{folder}/scaling_min_freq": int(low_mhz * 1000),
        f"{folder}/scaling_cur_freq": int(low_mhz * 1000),
        f"{folder}/scaling_max_freq": int(high_mhz * 1000),
        f"{folder}/scaling_governor": "schedutil",
    }


def power_modes(names, current):
    sections = (
        f"< POWER_MODEL ID={number} NAME={name} >\nCPU_ONLINE CORE_0 1"
        for number, name in enumerate(names)
    )
    return {
        "etc/nvpmodel.conf": "\n".join(["# < POWER_MODEL ID=99 NAME=MAXN_SUPER >", *sections]),
        "var/lib/nvpmodel/status": f"pmode:{current:04} fmode:quiet",
    }


def process(root, pid, name, parent=1, opened=(), maps=""):
    write(root, {f"proc/{pid}/stat": f"{pid} ({name}) S {parent} 1 1", f"proc/{pid}/maps": maps})
    (root / f"proc/{pid}/fd").mkdir(exist_ok=True)
    for number, target in enumerate(opened):
        (root / f"proc/{pid}/fd/{number}").symlink_to(target)


def jetson(root, model, module, soc, l4t):
    major, _, revision = l4t.partition(".")
    write(root, {"etc/nv_tegra_release": f"# R{major} (release), REVISION: {revision}, GCID: 1"})
    tree = root / "proc/device-tree"
    tree.mkdir(parents=True)
    (tree / "model").write_text(f"{model}\0")
    (tree / "compatible").write_text(f"nvidia,p3768-0000+{module}\0nvidia,{soc}\0")
    process(root, os.getpid(), "python3")
    return root


def orin_nano(root, locked=False, mode=1):
    """A Super developer kit on JetPack 6.2."""
    jetson(root, "NVIDIA Jetson Orin Nano Developer Kit", "p3767-0005", "tegra234", "36.4.3")
    return write(
        root,
        devfreq("17000000.gpu", 918 if locked else 306, 918)
        | devfreq("15340000.vic", 115, 435)
        | cluster(0, 1344 if locked else 730, 1344)
        | cluster(4, 1344 if locked else 730, 1344)
        | power_modes(["15W", "25W", "MAXN_SUPER"], mode)
        | {
            f"{THERMAL}/thermal_zone0/type": "cpu-thermal",
            f"{THERMAL}/thermal_zone0/temp": 61_000,
            f"{THERMAL}/thermal_zone1/type": "gpu-thermal",
            f"{THERMAL}/thermal_zone1/temp": 48_500,
            f"{THERMAL}/cooling_device0/type": "pwm-fan",
            f"{THERMAL}/cooling_device0/cur_state": 2,
            f"{THERMAL}/cooling_device1/type": "devfreq-17000000.gpu",
            f"{THERMAL}/cooling_device1/cur_state": 0,
            f"{THERMAL}/cooling_device2/type": "hot-surface-alert",
            f"{THERMAL}/cooling_device2/cur_state": 1,
            f"{OVERCURRENT}/name": "soctherm_oc",
            f"{OVERCURRENT}/oc1_event_cnt": 2,
            f"{OVERCURRENT}/oc2_event_cnt": 0,
            f"{OVERCURRENT}/oc3_event_cnt": 700,
        },
    )


def power_monitors(watts, volts=5):
    """Returns hwmon's files for pairs of rail and watts: three to an INA3221, VIN on an INA238."""
    files = {}
    for place, (rail, each) in enumerate(pair for pair in watts if pair[0] != "VIN"):
        chip, channel = f"sys/class/hwmon/hwmon{place // 3 + 1}", place % 3 + 1
        files |= {
            f"{chip}/name": "ina3221",
            f"{chip}/in{channel}_label": rail,
            f"{chip}/in{channel}_input": volts * 1000,
            f"{chip}/curr{channel}_input": round(1000 * each / volts),
            f"{chip}/shunt{channel}_resistor": 5000,
            f"{chip}/in7_label": "sum of shunt voltages",
            f"{chip}/in7_input": 9000,
            f"{chip}/curr4_input": 1800,
        }
    if "VIN" in dict(watts):
        chip = "sys/class/hwmon/hwmon9"
        files |= {
            f"{chip}/name": "ina238",
            f"{chip}/in0_input": 3,
            f"{chip}/in1_input": volts * 1000,
            f"{chip}/curr1_input": round(1000 * dict(watts)["VIN"] / volts),
        }
    return files
