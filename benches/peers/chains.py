"""Finds the structure files of a workload, for the benchmarks in Python."""

from collections.abc import Sequence
from pathlib import Path

PUBLISHED = Path(__file__).parents[2] / "target" / "chains"


def structure_files(paths: Sequence[Path]) -> list[Path]:
    """The structure files among `paths` and in them. With no path, the published workload's."""
    if not paths and not PUBLISHED.is_dir():
        raise SystemExit(
            "give structure files, or first make the published chains with "
            "`cargo bench --bench kinematics_peers -- --only chains`"
        )
    return [
        file
        for path in paths or [PUBLISHED]
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if {".pdb", ".ent", ".cif"} & set(file.suffixes)
    ]
