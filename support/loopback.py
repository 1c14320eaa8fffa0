"""A dataset host on this machine, and writers of the files that such hosts serve."""

import gzip
import hashlib
import io
import socket
import struct
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import google_crc32c
import h5py
import numpy as np
from PIL import Image

from condt.data.store import COLUMNS, Episode
from condt.envs.environment import FRAME, environment


class Host(ThreadingHTTPServer):
    """Serves `files`, by path. Each request first takes a fault from `faults[path]`, if any.

    A fault is an HTTP status, or one of "drop", "stall", "silence", "page", "unlabelled page",
    "empty", "corrupt" and "longer". A drop or a stall comes after `cut` bytes.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.faults = {}, defaultdict(list)
        self.requests = []  # (path, first byte)
        self.sent = defaultdict(int)
        self.cut, self.ranges = 1 << 17, True
        self.error_headers = {}
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def variables(self):
        """The environment that makes this the only host."""
        return {
            "CONDT_D4RL_MIRRORS": f"{self.url}/{{folder}}/{{file}}",
            "CONDT_SLICE_MIRRORS": f"{self.url}/{{folder}}/{{file}}",
            "CONDT_RLU_MIRRORS": f"{self.url}/{{file}}",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host, path = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if host.ranges else 0
        host.requests.append((path, start))
        fault = host.faults[path].pop(0) if host.faults[path] else None
        data = host.files.get(path)
        if fault == "silence":
            host.closing.wait()
        elif isinstance(fault, int):
            self.answer(fault, b"no", host.error_headers)
        elif fault in ("page", "unlabelled page"):
            kind = "text/html" if fault == "page" else "application/octet-stream"
            self.answer(200, b"<html>Please sign in</html>", {"Content-Type": kind})
        elif fault == "empty":
            self.answer(200, b"")
        elif data is None:
            self.answer(404, b"no")
        elif start >= len(data):
            self.answer(416, b"")
        else:
            body = data[start:] + (b"\0" * 9 if fault == "longer" else b"")
            if fault == "corrupt":
                body = body[:99] + bytes([body[99] ^ 1]) + body[100:]
            part = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
            cut = host.cut if fault in ("drop", "stall") else None
            self.answer(206 if start else 200, body, part if start else {}, cut)
            if fault == "stall":
                host.closing.wait()

    def answer(self, status, body, headers=(), cut=None):
        # A small buffer, so that `sent` is near what the client took.
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        body = body[:cut]
        with suppress(ConnectionError):
            for at in range(0, len(body), 1 << 16):
                self.server.sent[self.path[1:]] += self.wfile.write(body[at : at + (1 << 16)])

    def log_message(self, *_):
        pass


def serve_d4rl(host, name, data):
    """Put `data` on the host, and return the source of a task that pins it."""
    host.files[f"sets/{name}.hdf5"] = data
    return {
        "kind": "d4rl",
        "dataset": name,
        "folder": "sets",
        "file": f"{name}.hdf5",
        "bytes": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
    }


def serve_shards(host, game, shards, run=1):
    for index, shard in enumerate(shards):
        host.files[f"{game.capitalize()}/run_{run}-{index:05d}-of-00050"] = shard


def d4rl_file(episodes):
    """The bytes of an HDF5 file in D4RL's layout, in which every episode times out."""
    rows, ends = end_to_end(episodes)
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for key, column in zip(COLUMNS, rows[:3], strict=True):
            file[key] = column.astype(np.float32)
        file["terminals"], file["timeouts"] = np.zeros_like(ends), ends
    return buffer.getvalue()


def made_up_episode(env, steps, rng):
    """Of the right shapes. A frame is flat, but for a corner of noise that tells it apart."""
    facts = environment(env)
    if not facts.discrete:
        shapes = (steps, *facts.observation_shape), (steps, facts.actions), (steps,)
        return Episode(*(rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes))
    frames = np.full((steps, *FRAME), 87, np.uint8)
    frames[:, :2, :5] = rng.integers(256, size=(steps, 2, 5))
    rewards = rng.integers(-1, 2, steps).astype(np.float32)
    return as_game(Episode(frames, rng.integers(facts.actions, size=steps), rewards))


def as_game(episode):
    """Like a whole game of Pong, it scores on its last action and not on its first."""
    rewards = episode.rewards.copy()
    rewards[0], rewards[-1] = 0, rewards[-1] or -1
    return episode._replace(rewards=rewards)


def random_play(game, steps, seed=0):
    """`steps` real steps with clipped rewards, over as many games as that takes."""
    from condt.envs.make import make_env

    env, rng = make_env(game, sticky_actions=0.25, max_noops=0), np.random.default_rng(seed)
    frame, _ = env.reset(seed=seed)
    rows = []
    for action in rng.integers(environment(game).actions, size=steps):
        following, reward, over, _, _ = env.step(action)
        rows.append((frame, action, np.sign(reward)))
        frame = env.reset()[0] if over else following
    return Episode(*map(np.array, zip(*rows, strict=True)))


def rows_of(episode, start, end):
    return Episode(*(column[start:end] for column in episode[:3]))


def padded(episode):
    """With the rows of zeros that Dopamine puts before an episode."""
    return Episode(*(np.pad(c, [(3, 0)] + [(0, 0)] * (c.ndim - 1)) for c in episode[:3]))


def blacked_out(episode, rows, action=0, reward=0):
    """With a black screen in those rows of its play."""
    columns = [column.copy() for column in episode[:3]]
    for column, value in zip(columns, (0, action, reward), strict=True):
        column[rows] = value
    return Episode(*columns)


def png(frame):
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "png")
    return buffer.getvalue()


def features_of(episode, ended=True, checkpoint=0, index=0):
    """One record of RL Unplugged, which holds each reward one row early."""
    rewards = [float(reward) for reward in episode.rewards[1:]] + [0.0]
    return {
        "checkpoint_idx": [checkpoint],
        "episode_idx": [index],
        "observations": [png(frame) for frame in episode.observations],
        "actions": [int(action) for action in episode.actions],
        "clipped_rewards": rewards,
        "unclipped_rewards": rewards,
        "discounts": [1.0] * (len(rewards) - 1) + [float(not ended)],
        "episode_return": [sum(rewards)],
        "clipped_episode_return": [sum(rewards)],
    }


def shard_of(records):
    """A gzipped TFRecord file. The conformance tests have TensorFlow read one."""
    return gzip.compress(b"".join(map(framed, records)), compresslevel=1, mtime=0)


def framed(features):
    entries = (_field(1, name.encode()) + _field(2, _list(v)) for name, v in features.items())
    example = _field(1, b"".join(_field(1, entry) for entry in entries))
    return _with_crc(struct.pack("<Q", len(example))) + _with_crc(example)


def _list(values):
    if isinstance(values[0], bytes):
        return _field(1, b"".join(_field(1, value) for value in values))
    if isinstance(values[0], float):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    return _field(3, _field(1, b"".join(_varint(value % 2**64) for value in values)))


def _field(number, data):
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _varint(value >> 7)


def _with_crc(data):
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15) + (crc << 17) + 0xA282EAD8) % 2**32)


def write_checkpoint(folder, index, rows, terminals, add_count=None):
    """One of Dopamine's checkpoints, whose buffer holds exactly `rows`."""
    arrays = {
        "$store$_observation": rows.observations,
        "$store$_action": rows.actions.astype(np.int32),
        "$store$_reward": rows.rewards.astype(np.float32),
        "$store$_terminal": np.asarray(terminals, np.uint8),
        "add_count": np.array(len(terminals) if add_count is None else add_count),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for stem, array in arrays.items():
        with gzip.open(folder / f"{stem}_ckpt.{index}.gz", "wb", compresslevel=1) as file:
            np.save(file, array)


def end_to_end(episodes):
    """Their rows joined, and the flags of their last rows."""
    rows = Episode(*map(np.concatenate, zip(*(e[:3] for e in episodes), strict=True)))
    return rows, np.concatenate([np.arange(len(e.rewards))[::-1] == 0 for e in episodes])


def assert_same_episodes(found, expected):
    found = list(found)
    assert [len(e.rewards) for e in found] == [len(e.rewards) for e in expected]
    for one, other in zip(found, expected, strict=True):
        for column, wanted in zip(one[:3], other[:3], strict=True):
            np.testing.assert_array_equal(column, wanted)
