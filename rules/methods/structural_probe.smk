# `score_light` reads the probe, as its `weights`, and the states, as `stored`.

this_step = wiring.step("hidden_states")


# Store the words' states once, for every probe that is trained or scored.
rule hidden_states:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        model=this_step.chosen("model"),  # models/MODEL/model.json
        batch=this_step.batch,
    output:
        states=droppable(in_results("states/{name}/states.arrow")),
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


this_step = wiring.step("train_structural_probe")


# Train a probe for each layer, and choose the layer.
rule train_structural_probe:
    input:
        train=this_step.chosen("train"),  # each treebanks/LANGUAGE/treebank.parquet
        validation=this_step.chosen("validation"),
        states=this_step.chosen("states"),  # each states/MODEL/VARIANT/LANGUAGE/states.arrow
        model=this_step.chosen("model"),  # models/MODEL/model.json
    output:
        weights=in_results("trained/structural_probes/{name}/weights.safetensors"),
        loss=in_results("trained/structural_probes/{name}/loss.parquet"),
        training=in_results("trained/structural_probes/{name}/training.parquet"),
        skipped=in_results("trained/structural_probes/{name}/skipped.parquet"),
        probe_validation=in_results("trained/structural_probes/{name}/probe_validation.parquet"),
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


this_step = wiring.step("correlate_distances")


# Store how well each layer's distances rank the gold ones, so that the matrices can be dropped.
rule correlate_distances:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        scores=this_step.reads("systems/{name}/scores.parquet"),
        batch=this_step.batch,
    output:
        correlations=in_results("systems/{name}/correlations.parquet"),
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


this_step = wiring.step("count_control")


# Count the edges that the control task's probe finds, on the sentences that the real probe was counted on.
rule count_control:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        sentences=this_step.reads("systems/{name}/sentences.parquet"),
        states=this_step.chosen("states"),  # states/MODEL/VARIANT/LANGUAGE/states.arrow
        weights=this_step.chosen("weights"),  # trained/structural_probes/MODEL/control-task/weights.safetensors
        batch=this_step.batch,
    output:
        control=in_results("systems/{name}/control.parquet"),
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
