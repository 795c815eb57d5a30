"""The checks, most valuable first: when the budget runs out, the last ones are left out."""

from dataclasses import dataclass

from tests.gpu_check.needs import COMMAND_LINE, MEASURING, STAND_ALONE

_TRACING = ("numpy", "msgspec", "torch")


@dataclass(frozen=True)
class Check:
    """`checks/NAME.py`."""

    name: str
    question: str
    limit_s: float
    needs: tuple[str, ...] = MEASURING
    optional: bool = False  # the harness is validated without it


CHECKS = (
    Check("machine", "Does the stack run, and what is it?", 90),
    Check("kernel_lengths", "Are kernels of known length recovered?", 30),
    Check("host_delays", "Are planted host delays recovered, and blamed on the host?", 60),
    Check("agreement", "Does a stand-alone C program measure the same queued time?", 75),
    Check("engines_and_backward", "Does C agree on engines and backward passes too?", 75),
    Check("events_against_cupti", "Do events and CUPTI agree on the kernels and their time?", 45),
    Check("gpu_tests", "Do the tests marked gpu pass?", 75, (*MEASURING, "pytest")),
    Check("orin_cut", "Does a cut of orin.yaml run from the command line?", 150, COMMAND_LINE),
    Check("planted_causes", "Does a diagnosis name planted causes?", 60, (*MEASURING, "scipy")),
    Check("queue_depth", "How deep is the launch queue?", 20),
    Check("short_workspace", "Which status does too little workspace give?", 30, STAND_ALONE),
    Check("surplus_workspace", "Does surplus workspace change the kernel?", 40),
    Check("capture", "Can each algorithm be captured?", 30),
    Check("support", "Which algorithms support what, and how large are their errors?", 90),
    Check("error_bounds", "How large are the errors of engines and backward algorithms?", 90),
    Check("variants", "Are int8, a bias, the fused call and Lx1 right, and where do they run?", 60),
    Check("cold_cache", "Does the flush empty L2, and stay out of the figures?", 30),
    Check("energy", "Does the power sensor follow the load in time?", 30, (*MEASURING, "scipy")),
    Check("peaks", "Are the measured peaks repeatable, and above real layers?", 40),
    Check("preview", "Does a preview rank engines as this GPU does?", 60),
    Check("spread", "How far apart are processes?", 50),
    Check("standalone_times", "What does each algorithm take, from C alone?", 30, STAND_ALONE),
    Check("reproducer", "Does a case's reproducer measure the same time?", 75, MEASURING, True),
    Check("pytorch_kernels", "Does PyTorch launch our kernels?", 60, (*MEASURING, "torch"), True),
    Check("predictions", "Do predicted gains come true in PyTorch?", 45, _TRACING, True),
    Check("peer_cupyx", "What does cupyx.profiler.benchmark say?", 30, (*MEASURING, "cupy"), True),
    Check("peer_triton", "What does do_bench say?", 45, (*MEASURING, "triton", "torch"), True),
)
