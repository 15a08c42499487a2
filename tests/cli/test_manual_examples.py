"""Every row of the manual's tables on how settings combine is run as a policy test."""

import re

import pytest
import yaml

from tests.support.objects import cluster, group, policy
from tests.support.tools import ROOT

TABLES = re.findall(
    r"^\| The worker has \|.*\n.*\n((?:\|.*\n)+)", (ROOT / "docs/reference/policy.md").read_text(), re.MULTILINE
)
ROWS = [row.split("|")[1:5] for table in TABLES for row in table.splitlines()]


def fields_in(cell):
    return {name: value for text in re.findall("`(.*?)`", cell) for name, value in yaml.safe_load(text).items()}


def workload_with(fields):
    made = cluster(None, group())
    (workers,) = made["spec"]["workerGroupSpecs"]
    spec = workers["template"]["spec"]
    for name, value in fields.items():
        kind, _, key = name.partition(".")
        if kind == "raypolicy":
            made["metadata"].setdefault("annotations", {})[name] = value
        elif kind in ("requests", "limits"):
            spec["containers"][0].setdefault("resources", {}).setdefault(kind, {})[key] = str(value)
        elif kind == "env":
            spec["containers"][0]["env"] = [{"name": key, "value": value}]
        elif key:
            (workers if kind == "rayStartParams" else spec).setdefault(kind, {})[key] = str(value)
        else:
            spec[kind] = value
    return made


@pytest.mark.parametrize(("has", "section", "gets", "rule"), ROWS, ids=[row[3].strip()[:50] for row in ROWS])
def test_a_row(run, write, has, section, gets, rule):
    expect = {"refused": "group workers: "} if gets.strip() == "Refused" else {"worker": fields_in(gets)}
    case = policy({"manifest": workload_with(fields_in(has)), "expect": expect}, "row", "RayPolicyTest")
    assert "1 passed" in run("test", write("row.yaml", policy({"worker": fields_in(section)}) + case)).stdout


def test_the_tables_are_found():
    assert len(TABLES) == 4
