"""A file that one of a replica's processes writes, and others follow."""

import pytest

from webhook.server.handover import Shared


def test_an_equal_value_is_no_news(tmp_path):
    writer, reader = (Shared(tmp_path / "value.json", None) for _ in range(2))
    for value, is_news in (([1], True), ([1], False), ([2], True)):
        writer.write(value)
        assert (reader.refresh(), reader.value) == (is_news, value)


def test_a_new_writer_replaces_an_earlier_ones_value_even_with_an_empty_one(tmp_path):
    path = tmp_path / "value.json"
    Shared(path, []).write([1])
    Shared(path, []).write([])
    assert path.read_text() == "[]"


def test_a_value_whose_write_failed_or_whose_file_is_lost_is_written_again(tmp_path):
    shared = Shared(tmp_path / "value.json", None)
    shared.write([1])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError):
        patch.setattr(shared, "path", tmp_path / "gone/value.json")
        shared.write([2])
    for _ in range(2):
        shared.write([2])
        assert shared.path.read_text() == "[2]"
        shared.path.unlink()
