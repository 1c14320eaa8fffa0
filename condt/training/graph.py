"""A step replayed as a CUDA graph, so that its hundreds of small kernels cost one launch."""

import gc
from collections.abc import Callable

import torch

EAGER_CALLS = 3  # real steps, in which libraries choose their kernels and workspaces


class Graphed:
    """Each call does `work` once. It must read and write the same tensors at every call."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.work, self.calls = work, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= EAGER_CALLS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.work()
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.calls == EAGER_CALLS + 1:
            gc.collect()  # freeing an earlier phase's graph in mid-capture would spoil this one
            with torch.cuda.graph(self.graph, stream=self.stream):  # records, and computes nothing
                self.work()
        self.graph.replay()
