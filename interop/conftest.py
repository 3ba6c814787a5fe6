"""Processes on loopback, each of which ends with the test that started it."""

import os
import signal
import subprocess

import pytest
from support import Group


@pytest.fixture
def start(tmp_path):
    """Starts a program. Its output is shown if the test fails."""
    started = []

    def start(*words, **options):
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as output:
            options = {"cwd": tmp_path, "start_new_session": True} | options
            process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=output, **options)
        started.append((process, log))
        return process

    yield start
    for process, log in reversed(started):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(*process.args, "\n", log.read_text()[-4000:])


@pytest.fixture
def group(start):
    return Group(start)
