import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nearmost._devices import problem

# For each folder of drivers: the library, its source and the compiler's flags.
MOCKS = {
    "usual": ("libcuda.so.1", "mock_cuda.c", []),
    "symbol": ("libcuda.so.1", "mock_cuda.c", ["-DcuLaunchKernel=absent"]),
    "integrated": ("libOpenCL.so.1", "mock_opencl.c", []),
}


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs Python with a mock NVIDIA driver that has the given failure, and no OpenCL; or, for "integrated", with only
    a mock OpenCL driver."""
    if "this build has no" in (reason := problem("cuda") or ""):
        pytest.skip(reason)
    if not shutil.which("cc"):
        pytest.skip("the mock driver needs a C compiler")
    folders = {name: tmp_path_factory.mktemp(name) for name in (*MOCKS, "unloadable")}
    for name, (library, source, flags) in MOCKS.items():
        command = ["cc", "-shared", "-fPIC", *flags, Path(__file__).with_name(source), "-o", folders[name] / library]
        subprocess.run(command, check=True)
    for name in "unloadable", "integrated":
        (folders[name] / "libcuda.so.1").write_text("not a library, but in the way of any real one\n" * 9)

    def run(failure, *arguments, **variables):
        folder = str(folders.get(failure, folders["usual"]))
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("NEARMOST", "OCL"))}
        environment |= {"MOCK_FAILURE": failure, "NEARMOST_THREADS": "1", "OCL_ICD_VENDORS": folder, **variables}
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")]))
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
