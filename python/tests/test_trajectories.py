"""Trajectory files and stacks of frames, against mdtraj, MDAnalysis and OpenMM."""

import pickle
import warnings
from pathlib import Path

import MDAnalysis
import mdtraj
import numpy as np
import pytest
from MDAnalysisTests import datafiles

import kinscan

pytestmark = pytest.mark.filterwarnings("ignore:.*header gives 500 frames")

NAMES = ["phi", "psi", "omega", "chi1", "chi2", "chi3", "chi4"]


def degrees_apart(found, expected) -> float:
    return np.degrees(np.abs(np.angle(np.exp(1j * (found - expected))))).max()


@pytest.mark.parametrize(
    ("topology", "path"),
    [(datafiles.PDB_small, datafiles.DCD), (datafiles.GRO, datafiles.XTC)],
    ids=["dcd", "xtc"],
)
def test_adenylate_kinase_has_mdtrajs_torsions(topology: str, path: str) -> None:
    theirs, protein = mdtraj.load(path, top=topology), kinscan.Protein.read(topology)
    frames = kinscan.Trajectory(path).read()
    streamed = protein.torsions(kinscan.Trajectory(path))
    stacked = protein.torsions(frames.positions, box=frames.box)
    for name in NAMES:
        atoms, expected = getattr(mdtraj, f"compute_{name}")(theirs)
        rows = [theirs.topology.atom(atom).residue.index for atom in atoms[:, 1]]
        assert degrees_apart(streamed[name][:, rows], expected) < 0.01
        assert np.flatnonzero(np.isfinite(streamed[name]).any(0)).tolist() == rows
        np.testing.assert_array_equal(streamed[name], stacked[name])
    assert streamed["alpha"].shape == (len(theirs), 214) and np.isnan(streamed["alpha"]).all()


def test_a_split_protein_needs_each_frames_own_box() -> None:
    protein, frames = kinscan.Protein.read(datafiles.GRO), kinscan.Trajectory(datafiles.XTC).read()
    assert np.ptp(frames.box[:, 0, 0]) > 0.1
    right = protein.torsions(frames.positions, box=frames.box)["psi"]
    with pytest.warns(UserWarning, match="first in frame 0.*box that is not given"):
        without = protein.torsions(frames.positions)["psi"]
    assert np.isnan(without).sum() > np.isnan(right).sum()
    np.testing.assert_array_equal(without[np.isfinite(without)], right[np.isfinite(without)])
    cells = [step.dimensions.copy() for step in MDAnalysis.coordinates.XTC.XTCReader(datafiles.XTC)]
    by_cells = protein.torsions(frames.positions, box=cells)["psi"]
    assert degrees_apart(by_cells[:, :-1], right[:, :-1]) < 0.01


def cells_of(boxes):
    return np.array([MDAnalysis.lib.mdamath.triclinic_box(*edges) for edges in boxes])


@pytest.mark.parametrize(
    "name",
    [
        "DCD",
        "DCD2",
        "DCD_TRICLINIC",
        "DCD_NAMD_TRICLINIC",
        "DCD_NAMD_GBIS",
        "LAMMPSdcd2",
        "COORDINATES_DCD",
        "XTC",
        "XTC_sub_sol",
        "XTC_MEMPROT",
        "COORDINATES_XTC",
        "XTC_multi_frame",
        "RANDOM_WALK",
    ],
)
def test_the_files_of_other_programs_read_as_in_mdanalysis(name: str, tmp_path: Path) -> None:
    # MDAnalysis leaves a file of offsets beside an XTC file.
    path = tmp_path / Path(getattr(datafiles, name)).name
    path.write_bytes(Path(getattr(datafiles, name)).read_bytes())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        frames, reader = kinscan.Trajectory(path).read(), MDAnalysis.coordinates.reader(str(path))
    assert len(frames.number) == len(reader)
    for step, positions, cell, time in zip(
        reader, frames.positions, cells_of(frames.box), frames.time, strict=True
    ):
        np.testing.assert_allclose(positions, step.positions, rtol=3e-7)
        expected = np.zeros(6) if step.dimensions is None else step.dimensions
        np.testing.assert_allclose(cell, expected, atol=1e-3)
        assert time == pytest.approx(step.time, rel=1e-5)


@pytest.fixture(scope="module")
def stack(ubiquitin: kinscan.Protein) -> np.ndarray:
    mask = kinscan.MoveMask().free("torsions").fix("rings")
    values = np.random.default_rng(0).normal(
        ubiquitin.free_values(mask), 0.5, (7, len(ubiquitin.free_values(mask)))
    )
    return kinscan.Ensemble.from_protein(ubiquitin, mask).forward(values)


CELLS = np.linspace([31, 33, 35, 70, 100, 62], [34, 35, 36, 75, 95, 65], 7)


@pytest.mark.parametrize(("suffix", "error"), [("xtc", 0.00502), ("dcd", 2e-5)])
def test_mdtraj_and_mdanalysis_read_what_we_write(
    ubiquitin: kinscan.Protein, stack: np.ndarray, tmp_path: Path, suffix: str, error: float
) -> None:
    path, topology = str(tmp_path / f"a.{suffix}"), str(tmp_path / "a.pdb")
    ubiquitin.write(topology)
    ubiquitin.write(path, stack, box=CELLS)
    theirs = mdtraj.load(path, top=topology)
    assert np.abs(10 * theirs.xyz - stack).max() < error
    cells = np.hstack([10 * theirs.unitcell_lengths, theirs.unitcell_angles])
    np.testing.assert_allclose(cells, CELLS, atol=1e-4)
    for step in MDAnalysis.Universe(topology, path).trajectory:
        assert np.abs(step.positions - stack[step.frame]).max() < error
        np.testing.assert_allclose(
            [*step.dimensions, step.time], [*CELLS[step.frame], step.frame], atol=1e-4
        )

    # Ubiquitin's cell is a crystal's, and so no box.
    ubiquitin.write(path, stack.astype(np.float32))
    assert mdtraj.load(path, top=topology).unitcell_lengths is None
    ubiquitin.write(tmp_path / "a.npy", stack)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), stack)


@pytest.mark.parametrize("suffix", ["xtc", "dcd"])
def test_we_read_what_mdtraj_and_openmm_write(
    ubiquitin: kinscan.Protein, stack: np.ndarray, tmp_path: Path, suffix: str
) -> None:
    from openmm import Vec3, app, unit

    ubiquitin.write(tmp_path / "a.pdb")
    theirs = mdtraj.load(tmp_path / "a.pdb")
    theirs = mdtraj.Trajectory(stack / 10, theirs.topology, None, CELLS[:, :3] / 10, CELLS[:, 3:])
    edges = 10 * theirs.unitcell_vectors.astype(np.float64)
    theirs.xyz = (stack @ np.linalg.inv(edges) % 1 @ edges) / 10
    paths = [tmp_path / f"{name}.{suffix}" for name in ("mdtraj", "openmm")]
    theirs.save(paths[0])
    with open(paths[1], "wb") as file:
        options = app.PDBFile(str(tmp_path / "a.pdb")).topology, 0.002
        writer = (
            app.DCDFile(file, *options) if suffix == "dcd" else app.XTCFile(str(paths[1]), *options)
        )
        for frame in range(7):
            boxes = [Vec3(*edge) for edge in edges[frame] / 10] * unit.nanometer
            writer.writeModel(theirs.openmm_positions(frame), periodicBoxVectors=boxes)

    found = ubiquitin.torsion("A:30:psi", kinscan.Trajectory(paths))
    expected = np.tile(ubiquitin.torsion("A:30:psi", stack), 2)
    assert degrees_apart(found, expected) < (2 if suffix == "xtc" else 0.01)
    frames = kinscan.Trajectory(paths).read()
    assert np.abs(frames.positions - np.tile(10 * theirs.xyz, (2, 1, 1))).max() < 0.00502
    np.testing.assert_allclose(frames.box, np.tile(edges, (2, 1, 1)), atol=1e-4)


def test_chunks_run_on_through_files() -> None:
    whole = kinscan.Trajectory([datafiles.DCD, datafiles.DCD2]).read()
    part = kinscan.Trajectory([datafiles.DCD, datafiles.DCD2], start=5, stop=150, stride=4)
    chunks = list(pickle.loads(pickle.dumps(part)).chunks(10))
    assert [len(chunk.number) for chunk in chunks] == [10, 10, 10, 7]
    for columns, column in zip(zip(*chunks, strict=True), whole, strict=True):
        np.testing.assert_array_equal(np.concatenate(columns), column[5:150:4])
    assert kinscan.Trajectory(datafiles.DCD, start=98).read().positions.shape == (0, 3341, 3)
    with pytest.warns(UserWarning, match="header gives 500 frames, but the file ends after 98"):
        kinscan.Trajectory(datafiles.DCD).read()


def test_faulty_files_name_the_frame(ubiquitin: kinscan.Protein, tmp_path: Path) -> None:
    (tmp_path / "cut.xtc").write_bytes(Path(datafiles.XTC).read_bytes()[:-1000])
    with pytest.raises(ValueError, match=r"cut\.xtc: frame 9 is cut short"):
        kinscan.Protein.read(datafiles.GRO).torsions(kinscan.Trajectory(tmp_path / "cut.xtc"))
    with pytest.raises(ValueError, match="frame 0 has 3341 atoms, but the topology has 660"):
        ubiquitin.torsions(kinscan.Trajectory(datafiles.DCD))
    with pytest.raises(FileNotFoundError):
        kinscan.Trajectory([datafiles.DCD, tmp_path / "gone.dcd"]).read()
    with pytest.raises(ValueError, match="negative"):
        kinscan.Trajectory(datafiles.DCD, stop=-1)
