# One attention head as a target of its own, read from what is already stored.

HEAD_TREES = "heads/{name}.conllu"
HEAD_SCORES = "heads/{name}.parquet"


# One head's trees as CoNLL-U.
rule head_trees:
    input:
        unpack(study.inputs(HEAD_TREES)),
    output:
        f"{RESULTS}/{HEAD_TREES}",
    log:
        f"{RESULTS}/logs/head_trees/{{name}}.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(HEAD_TREES),
    shell:
        RUN_JOB


# One head's matrices.
rule head_scores:
    input:
        unpack(study.inputs(HEAD_SCORES)),
    output:
        f"{RESULTS}/{HEAD_SCORES}",
    log:
        f"{RESULTS}/logs/head_scores/{{name}}.log",
    conda:
        CPU_ENV
    resources:
        **study.resources(HEAD_SCORES),
    shell:
        RUN_JOB
