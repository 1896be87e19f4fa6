"""What every rule calls: run_job.py JOB_FILE LOG_FILE PACKAGE_FOLDER."""

import importlib.util
import json
import sys
from pathlib import Path

job_file, log_file, package = map(Path, sys.argv[1:])

# A conda environment brings the libraries, but the package must be the very one that planned the job.
spec = importlib.util.spec_from_file_location("treelens", package / "__init__.py")
sys.modules["treelens"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["treelens"])

from treelens.runtime import as_program  # noqa: E402
from treelens.workflow.job import Job  # noqa: E402

with as_program(log_file):
    Job(**json.loads(job_file.read_text())).execute(job_file.parents[2])
