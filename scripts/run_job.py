"""What every rule's command starts. See treelens.workflow.run_job."""

import atexit
import ctypes
import importlib.util
import os
import signal
import sys
from pathlib import Path


def import_our_own_package():
    """A conda environment brings the libraries, but the package must be the very one that this script came with."""
    workflow = Path(__file__).resolve().parents[1]
    package = workflow.parent if workflow.name == "_workflow" else workflow / "src" / "treelens"
    spec = importlib.util.spec_from_file_location("treelens", package / "__init__.py")
    sys.modules["treelens"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["treelens"])


def load_the_environments_cpp_library():
    """A wheel that is imported first would load the system's, which may be too old for conda's torch."""
    library = Path(sys.prefix, "lib", "libstdc++.so.6")
    if library.exists():
        ctypes.CDLL(str(library))


def skip_teardown():
    """All is written by now, and freeing torch's objects one by one would take a tenth of a short job."""
    if has_succeeded:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def end_at_once_on_ctrl_c():
    """A library may swallow KeyboardInterrupt or turn it into another error, and a job is safe to kill at any time."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # in the background, it is ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def run():
    load_the_environments_cpp_library()
    import_our_own_package()
    from treelens.runtime import collect_garbage_rarely

    collect_garbage_rarely()
    from treelens.workflow.run_job import main

    main(sys.argv[1:])


end_at_once_on_ctrl_c()
has_succeeded = False
atexit.register(skip_teardown)  # the first to be registered runs last
run()
has_succeeded = True
