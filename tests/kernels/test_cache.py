import shutil

import pytest

from tests.kernels.processes import PACKAGE, run_script

CALLEE = """
from gbjit.kernels.jit.compiler import serial
from .inner.constants import ANSWER

@serial
def answer():
    return ANSWER
"""
CALLER = """
from gbjit.kernels.callee import answer
from gbjit.kernels.jit.compiler import Out, kernel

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


def cache_files(root):
    return sorted(root.rglob("*.nbc"))


@pytest.fixture(scope="module")
def warm_copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("install")
    shutil.copytree(PACKAGE, root / "gbjit", ignore=shutil.ignore_patterns("*.nbc", "*.cubin"))
    (root / "gbjit/kernels/inner").mkdir()
    (root / "gbjit/kernels/inner/constants.py").write_text("ANSWER = 1")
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


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("callee.py", CALLEE.replace("return ANSWER", "return 22")),
        ("inner/constants.py", "ANSWER = 22"),
    ],
    ids=["a callee", "a constant of the callee, in a subfolder"],
)
def test_editing_what_a_kernel_imports_replaces_the_cached_code(install, file, source):
    old = cache_files(install)
    (install / "gbjit/kernels" / file).write_text(source)
    assert ask(install) == [22, True, []]
    new = cache_files(install)
    assert len(new) == len(old) == 1
    assert not set(new) & set(old)


def test_editing_another_kernel_compiles_nothing(install):
    for name in "histogram/build.py", "jit/threads.py":
        with (install / "gbjit/kernels" / name).open("a") as file:
            file.write("EDITED = True\n")
    assert ask(install) == [1, False, []]


@pytest.mark.parametrize("setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_ENABLE_PROFILING": 1}])
def test_another_processor_or_debug_setting_has_a_file_of_its_own(install, setting):
    assert ask(install, **setting) == [1, True, []]
    assert len(cache_files(install)) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-9] + b"garbage\n!"],
    ids=["empty", "garbled"],
)
def test_a_corrupt_file_is_compiled_again(install, damage):
    (path,) = cache_files(install)
    path.write_bytes(damage(path.read_bytes()))
    assert ask(install) == [1, True, []]
    assert ask(install) == [1, False, []]


def test_a_cache_that_cannot_be_written_to_is_still_read(install):
    # Permissions do not stop root, so the process refuses its own writes.
    read_only = """
    def refuse_writes(event, arguments):
        if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            raise PermissionError(13, "read-only")
    sys.addaudithook(refuse_writes)
    """
    assert run_script(read_only + ASK, cwd=install, NUMBA_CACHE_DIR=None) == [1, False, []]


def test_an_install_with_no_writable_folder_compiles_in_memory(install):
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    blocker = install / "gbjit/kernels/__pycache__"
    shutil.rmtree(blocker)
    blocker.touch()
    assert ask(install, HOME=blocker, XDG_CACHE_HOME=blocker) == [1, True, []]
    assert cache_files(install) == []
