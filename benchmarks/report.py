"""The time to rebuild the report of the full study of Ravishankar et al.: 18 languages and 15 runs of 144 heads.

The report's work follows the number of systems, not of sentences, so a narrow model and a small sample stand in.
The study is kept in the folder that is given, and only built the first time.
"""

import json
import shutil
import sys
from pathlib import Path

import yaml
from common import command, hardware
from scaling import narrow_mbert

from treelens.plan.study import Plan, load_config

ROOT = Path(__file__).parents[1]
LAST_JOB = """
import json, pathlib, sys
from treelens.plan.study import Plan, load_config
Plan(load_config(json.loads(sys.argv[1]))).graph.jobs()[-1].execute(pathlib.Path(sys.argv[2]))
"""

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    if not (model := folder / "narrow").exists():
        narrow_mbert(model)
    config = yaml.safe_load((ROOT / "configs/ravishankar2021.yaml").read_text("utf-8"))
    config["treebanks"]["sample"], config["attention"]["models"] = 5, str(model)
    config["finetune"] |= {"model": str(model), "steps": 20, "batch_size": 4, "encoder_learning_rate": 0.003}
    *earlier, _ = Plan(load_config(config)).graph.jobs()
    for job in earlier:
        if not all((folder / path).exists() for path in job.outputs.values()):
            job.execute(folder)
    shutil.rmtree(folder / "report", ignore_errors=True)
    seconds, memory, _ = command("-c", LAST_JOB, json.dumps(config), folder)
    figures, tables = (len(list(folder.glob(f"report/{kind}"))) for kind in ("figures/*.pdf", "tables/*.tex"))
    megabytes = sum(path.stat().st_size for path in folder.glob("report/explorer/*.js")) / 1e6
    print(hardware())
    print(f"{seconds:.1f} s, {memory:.1f} GB: {figures} figures, {tables} tables, an explorer of {megabytes:.0f} MB")
