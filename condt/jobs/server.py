"""A process that imports torch once, and forks for each job of a workflow on this machine.

Snakemake still starts each job's command, which hands its arguments and streams to the server and
exits as the fork does. The server computes nothing, so CUDA and the thread pools start in the fork.
It ends, with its jobs, when its standard input closes: that is, with Snakemake.
"""

import gc
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.context import ForkProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from condt.envs.environment import FAMILIES
from condt.jobs.client import SERVED, SERVER
from condt.jobs.variables import exported
from condt.version import code_digest

# As Snakemake sets them for a job of one thread. Torch's own count is a setting of the run.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
LONGEST_ADDRESS = 100  # bytes in the path of a Unix socket


@contextmanager
def serving() -> Iterator[None]:
    """Jobs that this process starts meanwhile are forked, on Linux."""
    with TemporaryDirectory(prefix="condt-") as private, socket.socket(socket.AF_UNIX) as listener:
        address = Path(private, "server")
        # On macOS, Python's urllib may crash in a forked process.
        if sys.platform != "linux" or len(os.fsencode(address)) > LONGEST_ADDRESS:
            yield
            return
        listener.bind(str(address))
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno())]
        options: dict[str, Any] = {"pass_fds": [listener.fileno()], "env": os.environ | ONE_THREAD}
        with subprocess.Popen(command, stdin=subprocess.PIPE, **options):
            listener.close()  # so that a job is refused, and runs by itself, if the server dies
            with exported({SERVER: str(address)}):
                yield


class Server:
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.jobs: dict[socket.socket, ForkProcess] = {}  # by client

    def serve(self) -> None:
        try:
            while True:
                ready = wait(self._watched())
                if sys.stdin in ready:
                    break
                for client, job in list(self.jobs.items()):
                    # A client sends one request, so a readable socket means that it died.
                    if client in ready or job.sentinel in ready:
                        self._end(client, kill=client in ready)
                if self.listener in ready:
                    with suppress(ConnectionError, json.JSONDecodeError):  # the client died
                        self._start(self.listener.accept()[0])
        finally:
            for client in list(self.jobs):
                self._end(client, kill=True)

    def _watched(self) -> list[Any]:
        return [sys.stdin, self.listener, *self.jobs, *(job.sentinel for job in self.jobs.values())]

    def _start(self, client: socket.socket) -> None:
        _, streams, _, _ = socket.recv_fds(client, 1, 2)
        try:
            with client.makefile("rb") as file:
                arguments, folder, variables = json.loads(file.readline())
            _preload(arguments[2])
            job = ForkProcess(target=self._run, args=(streams, arguments, folder, variables))
            job.start()
            self.jobs[client] = job
        finally:
            for stream in streams:
                os.close(stream)

    def _end(self, client: socket.socket, kill: bool) -> None:
        job = self.jobs.pop(client)
        if kill:
            job.kill()
        job.join()
        with client, suppress(ConnectionError):
            client.sendall(str(job.exitcode).encode())

    def _run(
        self, streams: list[int], arguments: list[str], folder: str, variables: dict[str, str]
    ) -> None:
        """In the fork: take over the client's arguments, streams and environment."""
        from condt.cli import main

        for other in (self.listener, *self.jobs):
            other.close()
        for number, stream in enumerate(streams, start=1):
            os.dup2(stream, number)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        sys.argv = arguments
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        main()


def _preload(stage: str) -> None:
    code_digest()
    modules = ["condt.cli", SERVED[stage]]
    if stage in ("dataset", "evaluate"):
        modules += [f"condt.envs.{family.module}" for family in FAMILIES.values() if family.module]
    for module in modules:
        with suppress(Exception):  # the job that needs it will say why
            import_module(module)
    gc.freeze()  # or else the collector touches every page, and each fork copies them


if __name__ == "__main__":
    gc.set_threshold(50_000)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_IGN)
    Server(socket.socket(fileno=int(sys.argv[1]))).serve()
