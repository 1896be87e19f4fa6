# The baselines are small, so their matrices are never dropped.

this_step = wiring.step("score_baseline")


# Score a treebank without a model. {name} is METHOD/LANGUAGE.
rule score_baseline:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        batch=this_step.batch,
    output:
        scores=in_results("systems/baselines/{name}/scores.parquet"),
        records=this_step.records,
    log:
        this_step.log,
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB
