import pytest

from numahac.cli.main import main
from numahac.cli.reading import formats
from numahac.cli.reading.dataset import Request


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def read(folder):
    """Return a function that reads the given text or bytes, or else a file already written."""

    def read_file(content=None, name="in.csv", **flags):
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return formats.read(folder / name, Request(**flags))

    return read_file


@pytest.fixture
def cluster(folder, capsys):
    """Return a function that runs the command, and gives its status, stdout and stderr."""

    def run(arguments):
        try:
            status = main(["cluster", *arguments.split()])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
