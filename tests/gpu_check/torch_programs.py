"""PyTorch programs with a known fault, each as the step before and the step after its remedy."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bench.trace.explanation import FindingKind

Step = Callable[[], object]

MATRIX = 2048
BATCH_VALUES = 1 << 20


class BeforeAndAfter(NamedTuple):
    """Two versions of a step, and the findings whose prediction the second one tests."""

    title: str
    kinds: tuple[FindingKind, ...]
    before: Step
    after: Step
    excuse: str | None = None  # why the prediction may miss though the replay is right


class TorchPrograms:
    """The programs, on tensors that they share."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._matrix = torch.rand(MATRIX, MATRIX, device="cuda")
        self._product = torch.rand(MATRIX, MATRIX, device="cuda")
        self._small = torch.rand(64, device="cuda")

    def all(self) -> list[BeforeAndAfter]:
        """Returns every program."""
        return [self._waits(), self._readbacks(), self._graph(), self._input(), self._upload()]

    def _multiply(self, times: int = 1) -> None:
        for _ in range(times):
            self._torch.mm(self._matrix, self._matrix, out=self._product)

    def _add(self, times: int) -> None:
        for _ in range(times):
            self._small.add_(1)

    def _waits(self) -> BeforeAndAfter:
        def step(waits: bool) -> None:
            for _ in range(4):
                self._multiply()
                if waits:
                    self._torch.cuda.synchronize()
                self._add(15)

        kinds = (FindingKind.SYNC_DRAINS_QUEUE, FindingKind.SYNC_PER_LAUNCH)
        return BeforeAndAfter("needless waits", kinds, lambda: step(True), lambda: step(False))

    def _readbacks(self) -> BeforeAndAfter:
        def step(batched: bool) -> None:
            for _ in range(12):
                self._multiply()
                total = self._small.sum()
                if not batched:
                    total.item()
            if batched:
                total.item()

        kinds = (FindingKind.FREQUENT_SMALL_COPIES,)
        return BeforeAndAfter("small readbacks", kinds, lambda: step(False), lambda: step(True))

    def _graph(self) -> BeforeAndAfter:
        def launch() -> None:
            self._multiply(2)
            self._add(300)

        launch()  # cuBLAS cannot set itself up during a capture.
        graph = self._torch.cuda.CUDAGraph()
        with self._torch.cuda.graph(graph):
            launch()
        return BeforeAndAfter("slow launches", (FindingKind.LAUNCH_BOUND,), launch, graph.replay)

    def _input(self) -> BeforeAndAfter:
        def step(prepared: bool) -> None:
            with self._torch.profiler.record_function("prepare input"):
                if not prepared:
                    self._torch.rand(BATCH_VALUES)
            self._multiply(10)
            self._torch.cuda.synchronize()

        kinds = (FindingKind.HOST_WORK,)
        return BeforeAndAfter("input on the path", kinds, lambda: step(False), lambda: step(True))

    def _upload(self) -> BeforeAndAfter:
        pageable = self._torch.rand(BATCH_VALUES)
        pinned = pageable.pin_memory()
        target = self._torch.rand(BATCH_VALUES, device="cuda")

        def step(pins: bool) -> None:
            target.copy_(pinned if pins else pageable, non_blocking=pins)
            self._add(100)
            self._multiply(10)

        return BeforeAndAfter(
            "a pageable upload",
            (FindingKind.PAGEABLE_ASYNC_COPY,),
            lambda: step(False),
            lambda: step(True),
            excuse="a pinned copy is also faster, which the replay does not assume",
        )
