"""Hands a job to the workflow's fork server. Every job pays for these imports, so they are few."""

import json
import os
import signal
import socket
import sys

SERVER = "CONDT_FORK_SERVER"  # the environment variable that holds its address
# What the server imports for each stage that it serves.
SERVED = {
    "dataset": "condt.data.sources.collect",
    "train": "condt.training.trainer",
    "evaluate": "condt.evaluation.evaluate",
    "report": "condt.report.build",
}


def hand_over() -> None:
    """Exit as the forked job does. Return if there is no server, or this command is not for it."""
    if SERVER not in os.environ or sys.argv[1:3] not in (["job", stage] for stage in SERVED):
        return
    with socket.socket(socket.AF_UNIX) as server:
        if server.connect_ex(os.environ.pop(SERVER)):
            return
        # Wait for the job, since the shell then checks its output. Ctrl-C reaches the job itself.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: server.shutdown(socket.SHUT_WR))
        try:
            socket.send_fds(server, [b" "], [1, 2])
            job = [sys.argv, os.getcwd(), dict(os.environ)]  # noqa: PTH109
            server.sendall(json.dumps(job).encode() + b"\n")
            code = int(server.recv(16))
        except (OSError, ValueError):
            sys.exit("Error: the workflow's fork server died. Run the same command again.")
    sys.exit(f"Error: the job was ended by signal {-code}." if code < 0 else code)
