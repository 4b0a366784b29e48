"""Drive the installed command through real pipes and terminals."""

import json
import os
import pty
import select
import signal
import subprocess
import time
from dataclasses import dataclass

# Generous: on a fresh install, the first command also compiles the kernels.
PATIENCE = 600


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def values(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Shell:
    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = environment
        self.started = []

    def write(self, name, data):
        (self.folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())

    def read(self, name):
        return (self.folder / name).read_text("utf-8")

    def run(self, script, input=b""):
        process = self.start(["bash", "-euo", "pipefail", "-c", script])
        data = input if isinstance(input, bytes) else input.encode()
        out, err = process.communicate(data, timeout=PATIENCE)
        assert b"Traceback" not in err, err.decode()
        assert b"this is a bug" not in err, err.decode()
        return Outcome(process.returncode, out.decode(), err.decode())

    def start(self, command, **streams):
        """A string is one command, which becomes the process itself."""
        if isinstance(command, str):
            command = ["bash", "-c", f"exec {command}"]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            bufsize=0,
            # A test run in the background would hand down an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **streams,
        )
        self.started.append(process)
        return process

    def on_terminal(self, command, typed=b"", streams=("stdin", "stdout", "stderr")):
        """The exit status, and all that a terminal was sent."""
        screen, device = pty.openpty()
        process = self.start(command, **dict.fromkeys(streams, device))
        os.close(device)
        os.write(screen, typed)
        shown = b""
        try:
            while select.select([screen], [], [], PATIENCE)[0] and (data := os.read(screen, 4096)):
                shown += data
        except OSError:  # how Linux says that the other end has closed
            pass
        os.close(screen)
        return process.wait(PATIENCE), shown.decode().replace("\r\n", "\n")


def next_line(stream):
    assert select.select([stream], [], [], PATIENCE)[0], "no output arrived"
    return stream.readline()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
