"""Where the suites of the agent and the store find DuckDB."""

import os
import pathlib

TOOLS = pathlib.Path(
    os.environ.get("REPERF_FLEET_TOOLS", pathlib.Path(__file__).parents[1] / "build/fleet")
)


def provide_duckdb(suite: str) -> bool:
    """Tells reperf where the library is, or says that the suite is left out."""
    if not (TOOLS / "bin/duckdb").exists():
        print(f"\nThe suite {suite} needs DuckDB, which ./dev fetches if micromamba is installed.")
        return False
    os.environ["REPERF_DUCKDB"] = str(TOOLS)
    return True
