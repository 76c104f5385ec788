"""What running the command inside Python adds. CI also runs tests/cli against that command."""

import os
import pickle
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import kinscan


def run(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], check=False, capture_output=True, timeout=120, **options
    )


def test_the_command_knows_its_name_and_version():
    assert run("-m", "kinscan", "--version").stdout.decode() == f"kinscan {kinscan.__version__}\n"
    wrong = run("-m", "kinscan", "nonsense")
    assert wrong.returncode == 2 and b"Usage: kinscan " in wrong.stderr


def test_the_command_does_not_import_numpy():
    done = run("-X", "importtime", "-m", "kinscan", "build", "AG", "-o", "-")
    assert done.returncode == 0 and b"GLY" in done.stdout
    assert b"kinscan._native" in done.stderr and b"numpy" not in done.stderr


def test_a_file_name_need_not_be_utf8(tmp_path):
    assert run("-m", "kinscan", "build", "AG", "-o", b"caf\xe9.pdb", cwd=tmp_path).returncode == 0
    assert os.listdir(bytes(tmp_path)) == [b"caf\xe9.pdb"]


def test_messages_to_a_closed_stream_do_not_reach_an_output(data, tmp_path):
    (tmp_path / "empty.pdb").touch()
    script = '"$0" -m kinscan torsions "$1" empty.pdb -o table.csv <&- >&- 2>&-'
    arguments = ["sh", "-c", script, sys.executable, data / "1crn.cif.gz"]
    assert subprocess.run(arguments, check=False, cwd=tmp_path, timeout=120).returncode == 1
    table = (tmp_path / "table.csv").read_text()
    assert "THR" in table and "empty.pdb" not in table


def test_names_that_load_on_first_use_look_like_any_others():
    for code in (
        "import kinscan; assert 'Protein' in dir(kinscan) and not hasattr(kinscan, 'nonsense')",
        "from kinscan import *; assert Protein.__module__ == 'kinscan'",
    ):
        assert run("-c", code).stderr == b""


def test_loading_names_leaves_a_replaced_one_alone(monkeypatch):
    replacement = object()
    monkeypatch.setattr(kinscan, "fit", replacement)
    assert not hasattr(kinscan, "no_such_name") and "fit" in dir(kinscan)
    assert kinscan.fit is replacement


def test_a_process_that_never_used_a_public_name_can_pickle_what_it_was_sent():
    sent = bytes(ForkingPickler.dumps(kinscan.Forest([-1, 0]).prepare()))
    code = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    returned = run("-c", code, input=sent).stdout
    assert pickle.loads(returned) == kinscan.Forest([-1, 0]) and b"_forest" not in returned
