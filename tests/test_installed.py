"""The package on other people's machines."""

import ast
import errno
import mimetypes
import os
import re
import subprocess
import sys
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

import httpx
import pytest

import nichecraft

PACKAGE = Path(nichecraft.__file__).parent
KERNEL = """
from nichecraft.compiled import kernel

@kernel
def twice(x):
    return 2 * x

print(twice(21))
"""


def test_what_is_imported_is_declared_and_the_reverse():
    def plain(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    imported = set()
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    imported -= {*sys.stdlib_module_names, "nichecraft", "distributed"}  # the cluster's is optional
    providers = packages_distributions()
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    declared = set(map(plain, project["dependencies"])) - {"python-multipart"}  # FastAPI's uploads
    assert {plain(providers[name][0]) for name in imported} == declared


def run_kernel(folder, **how):
    (folder / "kernel.py").write_text(KERNEL)
    done = subprocess.run([sys.executable, folder / "kernel.py"], capture_output=True, **how)
    assert (done.stdout.strip(), done.stderr) == (b"42", b"")


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_runs_whether_or_not_it_can_be_cached(tmp_path, writable):
    home = tmp_path / "home"
    if not writable:  # a file in a folder's place stops even the superuser
        (tmp_path / "__pycache__").touch()
        home.touch()
    places = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    run_kernel(tmp_path, env=os.environ | places)
    assert bool(list(tmp_path.rglob("*.nbc"))) == writable


def test_a_kernel_runs_when_its_cache_s_disk_is_full(monkeypatch):
    from numba.core.caching import IndexDataCacheFile

    from nichecraft.compiled import kernel

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert kernel(lambda x: 2 * x)(21) == 42


def test_the_app_s_scripts_are_scripts_whatever_the_system_calls_them(tmp_path, monkeypatch):
    from nichecraft.app.server import Server

    server = Server(tmp_path)
    mimetypes.init()
    for suffix in (".js", ".css", ".svg"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    threading.Thread(target=server.run, daemon=True).start()
    expected = {"app.js": "text/javascript", "app.css": "text/css", "icon.svg": "image/svg+xml"}
    try:
        for name, media_type in expected.items():
            reply = httpx.get(server.url.replace("/?", f"/static/{name}?"), trust_env=False)
            assert reply.headers["content-type"].partition(";")[0] == media_type
    finally:
        server._server.should_exit = True


ORPHANING = """
import sys, time
from pathlib import Path
from filelock import FileLock
from nichecraft.workspace.workspace import Workspace

def hold(folder):
    with FileLock(folder + "/held"):
        print("working", flush=True)
        time.sleep(30)

with Workspace(Path(sys.argv[1]), workers=1) as workspace:
    workspace.workers._pool.submit(hold, sys.argv[1]).result()
"""


def test_a_worker_ends_with_its_parent_though_its_parent_s_id_never_changes(tmp_path):
    from filelock import FileLock

    # As on Windows.
    (tmp_path / "sitecustomize.py").write_text("import os; os.getppid = lambda p=os.getppid(): p")
    paths = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    with subprocess.Popen(
        [sys.executable, "-c", ORPHANING, tmp_path],
        env=os.environ | {"PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as parent:
        assert parent.stdout.readline().strip() == b"working"
        parent.kill()
    with FileLock(tmp_path / "held", timeout=10):
        pass


def test_threads_may_meet_their_first_kernel_at_once(monkeypatch):
    from nichecraft import compiled

    def register_slowly(**_):
        time.sleep(0.02)
        return registered.append

    registered, one = [], compiled.kernel(lambda x: x)
    monkeypatch.setattr(compiled, "_unregistered", [abs])
    monkeypatch.setattr("numba.extending.register_jitable", register_slowly)
    # Only up to Python 3.11 does `cached_property` let in one thread at a time.
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(type(one)._dispatcher.func, [one, one])
    assert registered == [abs] and first is second


def test_a_kernel_that_an_older_release_stored_is_compiled_again(tmp_path):
    script = tmp_path / "kernel.py"
    script.write_text(
        "import sys, numba\n"
        "from nichecraft.compiled import kernel\n"
        "import numpy as np\n"
        "def first(x):\n"
        "    return x[1:][0]\n"
        "compiled = numba.njit(cache=True) if sys.argv[1] == 'old' else kernel\n"
        "assert compiled(first)(np.arange(3)) == 1\n"
    )
    for release in ("old", "new"):
        subprocess.run([sys.executable, script, release], check=True)
    assert len(list(tmp_path.rglob("*.nbc"))) == 2
