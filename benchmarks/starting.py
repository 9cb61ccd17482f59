"""What it costs to start: `import dbmine`, `connect` and the shell's help."""

import compileall
import subprocess
import sys
import sysconfig
from pathlib import Path

import dbmine
from benchmarks.harness import Timing, case, timed


def with_bytecode():
    """pip leaves a package with its bytecode, which a checkout lacks, as do libraries that uv installs."""
    for folder in (Path(dbmine.__file__).parent, sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2)


def _seconds(*arguments):
    return timed(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), 5)[0]


@case
def imports(scale):
    with_bytecode()
    bare, needed = _seconds("-c", "pass"), _seconds("-c", "import duckdb, numpy")
    added = _seconds("-c", "import dbmine; dbmine.connect()") - needed
    return [
        Timing("what import and connect add", added, "importing duckdb and numpy", needed - bare, 1),
        Timing("dbmine --help", _seconds("-m", "dbmine", "--help")),
    ]
