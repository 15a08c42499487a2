import pytest
from click.testing import CliRunner

from webhook.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, stdin=None, status=0):
        result = CliRunner().invoke(main, [str(each) for each in arguments], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write_file
