# `score_light` then reads the ensemble, as its `weights`, and the attention, as `stored`.

this_step = wiring.step("train_ensemble")


# Weigh a model's heads on gold trees.
rule train_ensemble:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        attention=this_step.chosen("attention"),  # each systems/attention/MODEL/VARIANT/LANGUAGE/scores.parquet
        model=this_step.chosen("model"),  # models/MODEL/model.json
    output:
        weights=in_results("trained/ensembles/{name}/ensemble.json"),
        loss=in_results("trained/ensembles/{name}/loss.parquet"),
        training=in_results("trained/ensembles/{name}/training.parquet"),
        skipped=in_results("trained/ensembles/{name}/skipped.parquet"),
        records=this_step.records,
    log:
        this_step.log,
    conda:
        this_step.environment
    threads: this_step.threads
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB
