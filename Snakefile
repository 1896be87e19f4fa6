# Score, decode, evaluate, aggregate and report. The package plans the jobs; the rules only wire them.

from snakemake.utils import min_version

from treelens.store.table_names import TABLES, TRAINING_TABLES
from treelens.workflow.wiring import Wiring

min_version("9.0")

# A user's config replaces the default one, where Snakemake would merge the two.
if not workflow.overwrite_configfiles:

    configfile: Path(workflow.basedir) / "config.yaml"


study = Wiring(config, workflow)
RESULTS = study.results


report: "rules/captions/workflow.rst"


rule all:
    input:
        f"{RESULTS}/report/index.html",
        expand("{results}/tables/{name}.parquet", results=RESULTS, name=TABLES),
    localrule: True


include: "rules/common.smk"
include: "rules/fetch.smk"
include: "rules/train.smk"
include: "rules/score.smk"
include: "rules/evaluate.smk"
include: "rules/heads.smk"
include: "rules/report.smk"


onstart:
    study.start()


onsuccess:
    study.finish()
