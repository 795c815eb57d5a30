"""Hand-built measurements, in microseconds."""

from bench.analysis.diagnosis.conclude import conclude
from bench.model.trials import LongGap, Reading, Round, Stretch, Trials, Watch
from tests.views.summaries import record

US = 1000
STEPS = 600


def reading(usual, host=None, mhz=1300, added=None):
    return Reading(
        usual_ns=usual * US,
        mean_ns=usual * US,
        host_ns=host and host * US,
        gpu_mhz=mhz,
        added_ns=added and added * US,
    )


def stretch(positions=(), length=1000, slow_call=True, elapsed=20_000):
    gaps = [LongGap(at, length * US, length * US * slow_call) for at in positions]
    return Stretch(steps=STEPS, elapsed_ns=elapsed * US, gaps=gaps)


def watch(jumps, length=1000):
    return Watch(20_000 * US, jumps, jumps * length * US)


def one_round(host=20, gpu=100, readings=None, **fields):
    """A loop that runs at the pace of the slower side. A reading of None is left out."""
    pace = max(host, gpu)
    usual = {
        "stream": reading(pace, host),
        "sustained": reading(pace, host),
        "queued": reading(gpu, host),
        "graph": reading(gpu - 1),
        "paced": reading(pace, added=33_000),
        "empty": reading(1),
        "empty_synced": reading(21),
        **{
            name: reading(max(gpu, host + share * pace), added=share * pace / 3)
            for name, share in (("delay_half", 0.5), ("delay_once", 1), ("delay_twice", 2))
        },
    }
    quiet = {"free": stretch(), "slowed": stretch(), "queued": stretch(), "watch": watch(0)}
    merged = usual | (readings or {})
    return Round(
        readings={name: each for name, each in merged.items() if each},
        conv_host_ns=host * US / 2,
        **quiet | fields,
    )


def subject(rounds, algorithm="IMPLICIT_GEMM", launches=3, **fields):
    rounds = rounds if isinstance(rounds, list) else [rounds] * 3
    return record(algorithm, 100 * US, **fields), Trials(launches=launches, rounds=rounds)


def concluded(*subjects):
    return conclude([row for row, _ in subjects], {row.id: trials for row, trials in subjects})


def diagnosed(rounds, **fields):
    (case,), _ = concluded(subject(rounds, **fields))
    return case


def causes(rounds, **fields):
    return [cause.value for cause in diagnosed(rounds, **fields).causes]
