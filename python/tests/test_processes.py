"""Threads, forks and imports."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import requires
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import random_forest

import kinscan


def run_python(code: str, *arguments: Path) -> str:
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120).stdout.decode()


def test_numpy_is_the_only_dependency() -> None:
    needs = [need for need in requires("kinscan") or () if "extra" not in need]
    assert [need.partition(">=")[0] for need in needs] == ["numpy"]
    code = "import sys, kinscan; print({'torch', 'typing_extensions'} & set(sys.modules))"
    assert run_python(code).strip() == "set()"


def test_the_version_is_the_crates(root: Path) -> None:
    assert f'\nversion = "{kinscan.__version__}"\n' in (root / "Cargo.toml").read_text()


def test_the_nvrtc_that_pip_installed_is_found(monkeypatch: pytest.MonkeyPatch) -> None:
    nvidia = pytest.importorskip("nvidia")
    for name in "KINSCAN_NVRTC", "VIRTUAL_ENV", "CONDA_PREFIX":
        monkeypatch.delenv(name, raising=False)
    found = Path(run_python("import kinscan; print(kinscan._native.find_nvrtc())").strip())
    assert any(found.is_relative_to(Path(folder).resolve()) for folder in nvidia.__path__)


def test_other_threads_run_during_a_pass() -> None:
    plan = kinscan.Plan(kinscan.Forest(np.arange(500_000) - 1))
    internal, go, ran = np.ones((500_001, 4)), threading.Event(), threading.Event()
    plan.forward(internal)

    def run() -> None:
        go.wait()
        ran.set()

    other = threading.Thread(target=run)
    other.start()
    interval = sys.getswitchinterval()
    # Now the other thread gets the GIL only if this one gives it up.
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(plan.forward(internal).size and ran.is_set() for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_a_plan(device: str) -> None:
    forest, internal = random_forest(20_000, seed=0)
    plan, inputs = kinscan.Plan(forest, device), [internal + step / 10 for step in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for rows, positions in zip(inputs, pool.map(plan.forward, inputs), strict=True):
            assert_array_equal(positions, plan.forward(rows))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_computes_on_threads_of_its_own() -> None:
    forest, internal = random_forest(100_000, seed=0)
    plan = kinscan.Plan(forest)
    expected = plan.forward(internal)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(plan.forward, [internal]).get(120), expected)


# One thread is always in a pass, or planning, when the others fork. Each child shares the plan among threads.
FORKS = """
import os, signal, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np, kinscan

warnings.simplefilter("ignore")
forest, rows = kinscan.Forest(np.arange(60_000) - 1), np.ones((60_001, 4))
plan, stop = kinscan.Plan(forest), threading.Event()
expected = plan.forward(rows)

def keep_busy():
    global fresh
    while not stop.is_set():
        fresh = kinscan.Plan(kinscan.Batch([forest, forest]).forest)
        fresh.inverse(np.ones((120_000, 3)))
        plan.forward(rows)

fresh, busy = plan, threading.Thread(target=keep_busy)
busy.start()
try:
    for _ in range(12):
        if (child := os.fork()) == 0:
            signal.alarm(30)
            fresh.inverse(np.ones((len(fresh.forest.parents), 3)))
            with ThreadPoolExecutor(8) as pool:
                found = list(pool.map(plan.forward, [rows] * 16))
            os._exit(int(any((own != expected).any() for own in found)))
        assert os.waitpid(child, 0)[1] == 0
finally:
    stop.set()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_children_forked_during_a_pass_share_its_plan_among_threads(monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", "8")
    run_python(FORKS)
