# `score_shard` then reads the probe, as its `weights`.

this_step = wiring.step("train_probe")


# Train a part-of-speech probe on a model's last layer.
rule train_probe:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        validation=this_step.chosen("validation"),  # each treebanks/LANGUAGE/treebank.parquet
        model=this_step.chosen("model"),  # models/MODEL/model.json
    output:
        weights=in_results("trained/probes/{name}/weights.safetensors"),
        loss=in_results("trained/probes/{name}/loss.parquet"),
        training=in_results("trained/probes/{name}/training.parquet"),
        skipped=in_results("trained/probes/{name}/skipped.parquet"),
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
