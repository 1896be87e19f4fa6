"""The time to rebuild the report of the full study of Ravishankar et al.: 18 languages and 15 runs of 144 heads.

The report's work follows the number of systems, not of sentences, so a narrow model and a small sample stand in.
The study is kept in the folder that is given, and only built the first time.
"""

import shutil
import sys
from pathlib import Path

import yaml
from common import command, hardware
from scaling import narrow_mbert

from treelens.config import load_config
from treelens.workflow.plan import Plan

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    if not (model := folder / "narrow").exists():
        narrow_mbert(model)
    config = yaml.safe_load((ROOT / "configs/ravishankar2021.yaml").read_text("utf-8"))
    config["treebanks"]["sample"], config["attention"]["models"] = 5, str(model)
    config["finetune"] |= {"model": str(model), "steps": 20, "batch_size": 4, "encoder_learning_rate": 0.003}
    *earlier, report = Plan(load_config(config)).graph.jobs()
    for job in earlier:
        if not all((folder / path).exists() for path in job.outputs.values()):
            job.execute(folder)
    shutil.rmtree(folder / "report", ignore_errors=True)
    (job_file := folder / ".jobs/report/job.json").parent.mkdir(parents=True, exist_ok=True)
    job_file.write_text(report.as_json())
    seconds, memory, _ = command(ROOT / "scripts/run_job.py", job_file, folder / "report.log", ROOT / "src/treelens")
    figures, tables = (len(list(folder.glob(f"report/{kind}"))) for kind in ("figures/*.pdf", "tables/*.tex"))
    megabytes = sum(path.stat().st_size for path in folder.glob("report/explorer/*.js")) / 1e6
    print(hardware())
    print(f"{seconds:.1f} s, {memory:.1f} GB: {figures} figures, {tables} tables, an explorer of {megabytes:.0f} MB")
