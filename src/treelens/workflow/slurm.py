"""Makes Snakemake's SLURM plugin tell a job that has ended from one that SLURM will start again.

Left alone, version 2.8 waits for ever on a job that was preempted by cancelling, and does not recognise sacct's
"CANCELLED by 0". Under sacct, it also submits a job again that SLURM has requeued after a lost node.
"""

import shlex
import subprocess
from functools import cache
from typing import Any

_MAY_BE_REQUEUED = ("PREEMPTED", "NODE_FAIL")


def _in_the_queue(name: str) -> set[str] | None:
    """The ids of the unfinished jobs of this name, or None if the controller does not answer."""
    listed = subprocess.run(["squeue", "--noheader", "--format=%i", "--name", name], capture_output=True, text=True)
    return None if listed.returncode else set(listed.stdout.split())


def settled_states(states: dict[str, str], name: str) -> dict[str, str]:
    """By job id, each state in one word. A job is PREEMPTED or NODE_FAIL only once it has left the queue."""
    states = {job: state.partition(" ")[0] for job, state in states.items()}
    if in_doubt := [job for job, state in states.items() if state in _MAY_BE_REQUEUED]:
        queued = _in_the_queue(name)
        states |= {job: "PENDING" for job in in_doubt if queued is None or job in queued}
    return states


@cache
def resubmit_preempted_jobs() -> None:
    """From now on, in this process. Being preempted is no fault of a job's, so it does not count as an attempt."""
    import snakemake_executor_plugin_slurm as plugin

    query, report_error = plugin.query_job_status, plugin.Executor.report_job_error
    preempted: set[str] = set()

    async def query_job_status(command: str, logger: Any) -> Any:
        states, seconds = await query(command, logger)
        if states:
            words = shlex.split(command)
            states = settled_states(states, words[words.index("--name") + 1])
            preempted.update(job for job, state in states.items() if state == "PREEMPTED")
            states |= dict.fromkeys(preempted & states.keys(), "CANCELLED")
        return states, seconds

    def report_job_error(executor: Any, submitted: Any, msg: str | None = None, **details: Any) -> None:
        if submitted.external_jobid in preempted:
            submitted.job.attempt -= 1
            msg = f"SLURM job {submitted.external_jobid} was preempted, and will be submitted again."
            executor.logger.info(msg)
        report_error(executor, submitted, msg=msg, **details)

    plugin.query_job_status, plugin.Executor.report_job_error = query_job_status, report_job_error
