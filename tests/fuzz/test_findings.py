"""Each input that `make fuzz` has saved stays a test, and so do its seeds."""

from pathlib import Path

import pytest

from tests.fuzz import targets

FINDINGS = sorted(Path(__file__).with_name("findings").iterdir())


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.name)
def test_a_finding_stays_mended(path):
    getattr(targets, path.name.partition("-")[0])(path.read_bytes())


@pytest.mark.parametrize("name", targets.SEEDS)
def test_the_seeds_pass(name):
    for seed in targets.SEEDS[name]:
        getattr(targets, name)(seed)
