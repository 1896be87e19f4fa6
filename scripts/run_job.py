"""What every rule's command starts. See treelens.workflow.run_job."""

import atexit
import gc
import importlib.util
import sys
from pathlib import Path


def import_our_own_package():
    """A conda environment brings the libraries, but the package must be the very one that this script came with."""
    workflow = Path(__file__).resolve().parents[1]
    package = workflow.parent if workflow.name == "_workflow" else workflow / "src" / "treelens"
    spec = importlib.util.spec_from_file_location("treelens", package / "__init__.py")
    sys.modules["treelens"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["treelens"])


# Imports make a million objects that are never freed. By default the collector walks them again and again, and once
# more at exit.
gc.set_threshold(200_000)
atexit.register(gc.freeze)

try:
    import_our_own_package()
    from treelens.workflow.run_job import main

    main(sys.argv[1:])
except KeyboardInterrupt:
    sys.exit(130)
