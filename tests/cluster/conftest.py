"""Real Trino and Spark beside DuckDB. `./dev cluster` runs these tests, and CI does not."""

import pathlib
import sys

import pytest

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "cli"))

from fleet_tools import duckdb_environment  # noqa: E402
from s3_server import s3, s3_endpoint  # noqa: E402, F401
from trino_cluster import trino_cluster  # noqa: E402


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    with trino_cluster(tmp_path_factory.mktemp("trino"), s3_endpoint()) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("TRINO_PASSWORD", raising=False)
    for name, value in duckdb_environment(tmp_path_factory.mktemp("duckdb")).items():
        monkeypatch.setenv(name, value)
