"""Minimising an energy from Python, and stopping long calls."""

import pickle
import runpy
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import kinscan


def well(goal):
    return lambda positions: (np.square(positions - goal).sum(), 2 * (positions - goal))


def test_only_what_the_mask_frees_changes():
    start = kinscan.Protein.build("AKLVE", phi=-1.1, psi=2.4)
    goal = start.edit(turn={"A:2:chi1": 0.7, "A:3:psi": 0.3})
    mask = kinscan.MoveMask().free("side_chains")
    found = kinscan.minimise(start, well(goal.positions), mask=mask)
    assert found.outcome == "converged" and found.energy_after < found.energy_before
    assert found.energy_after == pytest.approx(well(goal.positions)(found.protein.positions)[0])
    assert found.protein.torsion("A:2:chi1") == pytest.approx(goal.torsion("A:2:chi1"), abs=1e-3)
    assert found.protein.torsion("A:3:psi") == pytest.approx(start.torsion("A:3:psi"), abs=1e-9)
    assert kinscan.minimise(start, well(goal.positions)).energy_after < 1e-4
    assert pickle.loads(pickle.dumps(found)).energy_after == found.energy_after


def test_the_energy_runs_on_the_calling_thread_and_may_raise(peptide):
    threads = []

    def energy(positions):
        threads.append(threading.get_ident())
        if len(threads) == 3:
            raise KeyError("mine")
        return well(peptide.positions + 1)(positions)

    with pytest.raises(KeyError, match="mine"):
        kinscan.minimise(peptide, energy)
    assert threads == [threading.get_ident()] * 3


FORKED = """
import os, kinscan
peptide = kinscan.Protein.build("AKL")
plan = kinscan.Plan(peptide.forest)
def energy(positions):
    return plan.inverse(positions)[5, 2], positions * 0
if os.fork() == 0:
    kinscan.minimise(peptide, energy)
    os._exit(0)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_the_energy_may_call_kinscan_in_a_forked_child_with_one_thread(monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")
    subprocess.run([sys.executable, "-c", FORKED], check=True, timeout=100)


def test_a_trial_that_is_not_finite_is_refused(peptide):
    goal = peptide.positions + np.array([3.0, 0, 0])

    def walled(positions):
        value, gradient = well(goal)(positions)
        beyond = (positions - peptide.positions)[:, 0].mean() > 1
        return (np.nan, gradient * np.nan) if beyond else (value, gradient)

    found = kinscan.minimise(peptide, walled)
    assert found.outcome == "stalled" and found.energy_after < found.energy_before / 2


@pytest.mark.parametrize(
    ("energy", "message"),
    [
        (None, "must be a function"),
        (lambda own: 1.0, "must return a pair"),
        (lambda own: (1.0, own[1:]), "gradient has shape"),
        (lambda own: (np.inf, own), "not finite at the start"),
    ],
)
def test_bad_energies(peptide, energy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kinscan.minimise(peptide, energy)


def test_the_openmm_example_relaxes_torsions_alone(root):
    found = runpy.run_path(root / "python/examples/openmm_relax.py")["relax"]("AEAKFA")
    assert found.energy_after < found.energy_before - 5
    relaxed, built = found.protein.select(hydrogens=False), kinscan.Protein.build("AEAKFA")

    def lengths(protein):
        first, second = (protein.positions[protein.bonds()[end]] for end in ("first", "second"))
        return np.sort(np.linalg.norm(first - second, axis=1))

    assert np.abs(lengths(relaxed) - lengths(built)).max() < 2e-3


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.parametrize("call", ["minimise", "fit", "close_loop"])
def test_a_signal_ends_a_long_call(ubiquitin, call):
    chain, handled = kinscan.Protein.build("AKLVE" * 400), []
    noise = np.random.default_rng(0).normal(0, 30, chain.positions.shape)
    endless = {"max_iterations": 10**9, "tolerance": 0}

    def handler(*_):
        handled.append(call)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, handler)
    try:
        # A late handler would raise too, but only after the call had returned its result.
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            if call == "minimise":
                kinscan.minimise(chain, well(noise), **endless)
            elif call == "fit":
                kinscan.fit(chain, noise, **endless)
            else:
                kinscan.close_loop(ubiquitin, "A:7-14", 1_000_000)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert handled == [call]
