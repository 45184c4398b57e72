import shutil

import pytest

from tests.kernels.processes import PACKAGE, run_script

CALLEE = """
from gbjit.kernels.compiler import serial

@serial
def answer():
    return 1
"""
CALLER = """
from gbjit.kernels.callee import answer
from gbjit.kernels.compiler import Out, kernel

@kernel
def ask(out: Out):
    out[0] = answer()
"""
ASK = """
    import logging, warnings
    import numpy as np
    from gbjit.kernels.caller import ask

    messages, logger, out = [], logging.getLogger("gbjit"), np.zeros(1, np.int64)
    logger.setLevel("INFO")
    logger.addFilter(lambda record: messages.append(record.getMessage()))
    with warnings.catch_warnings(record=True, action="always") as caught:
        ask(out)
    report(out.item(), "compiling ask" in messages, [str(w.message) for w in caught])
"""


def ask(root, **variables):
    """The kernel's answer, whether it had to be compiled, and the warnings."""
    return run_script(ASK, cwd=root, **{"NUMBA_CACHE_DIR": None} | variables)


def cache_files(root, suffix="nb?"):
    return sorted(root.rglob(f"*.{suffix}"))


@pytest.fixture(scope="module")
def warm_copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("install")
    shutil.copytree(PACKAGE, root / "gbjit", ignore=shutil.ignore_patterns("*.nb?"))
    (root / "gbjit/kernels/callee.py").write_text(CALLEE)
    (root / "gbjit/kernels/caller.py").write_text(CALLER)
    assert ask(root) == [1, True, []]
    return root


@pytest.fixture
def install(warm_copy, tmp_path):
    """A copy of the package with one more kernel, already in its cache."""
    return shutil.copytree(warm_copy, tmp_path / "install")


def test_a_second_process_compiles_nothing(install):
    assert ask(install) == [1, False, []]


def test_editing_a_callee_in_another_file_replaces_the_cached_code(install):
    old = cache_files(install)
    (install / "gbjit/kernels/callee.py").write_text(CALLEE.replace("return 1", "return 22"))
    assert ask(install) == [22, True, []]
    new = cache_files(install)
    assert len(new) == len(old) == 2
    assert not set(new) & set(old)


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [("nbi", lambda content: b""), ("nbc", lambda content: b"garbage\n" + content)],
    ids=["empty index", "garbled code"],
)
def test_a_corrupt_file_is_named_in_a_warning_and_removed(install, suffix, damage):
    (path,) = cache_files(install, suffix)
    path.write_bytes(damage(path.read_bytes()))
    answer, compiled, (warning,) = ask(install)
    assert (answer, compiled) == (1, True)
    assert str(path.parent) in warning
    assert cache_files(install) == []


def test_an_install_with_no_writable_folder_compiles_in_memory(install):
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    blocker = install / "gbjit/kernels/__pycache__"
    shutil.rmtree(blocker)
    blocker.touch()
    assert ask(install, HOME=blocker, XDG_CACHE_HOME=blocker) == [1, True, []]
    assert cache_files(install) == []
