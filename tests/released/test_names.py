"""Code that was written against a release keeps working."""

from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from webhook._moved import MOVED

# What the tests and benchmarks of commit ab9f8e0 import.
NAMES = Path(__file__).with_name("names.txt").read_text().split()


@pytest.mark.parametrize("name", NAMES)
def test_a_released_name_resolves(name):
    assert resolve_name(name) is not None


@pytest.mark.parametrize("old", [name for name in MOVED if ":" not in name])
def test_a_moved_module_is_the_same_object_under_both_names(old):
    assert import_module(old) is import_module(MOVED[old])
    assert import_module(old).__spec__.name == MOVED[old]


@pytest.mark.parametrize("old", [name for name in MOVED if ":" in name])
def test_a_moved_name_leads_to_todays(old):
    found = resolve_name(old)
    if "." in old.partition(":")[2]:
        owner, member = resolve_name(old.rpartition(".")[0]), MOVED[old].rpartition(".")[2]
        assert hasattr(owner, member) or member in owner.__annotations__ or member in owner.__init__.__code__.co_names
    else:
        assert found == resolve_name(MOVED[old])


def test_an_unknown_name_still_fails():
    with pytest.raises(ImportError):
        from webhook.kueue import no_such_name  # noqa: F401
