"""Fixtures for the tests that run the built programs as a user would."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent


class Opdiff:
    """Runs `opdiff` in an empty folder."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *args, status=0):
        command = ["opdiff", *map(str, args)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *args, status=0):
        lines = self(*args, "--json", status=status).stdout.splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def opdiff(tmp_path):
    return Opdiff(tmp_path)


@pytest.fixture
def seeds():
    return ROOT / "corpus" / "seeds"


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def server(tmp_path):
    """The address of `opdiff serve`, on the state that the `opdiff` fixture uses."""
    command = ["opdiff", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"gRPC on (\S+)", process.stderr.readline())[1]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
