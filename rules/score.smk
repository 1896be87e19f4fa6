# From sentences to matrices. A system's {name} is METHOD/MODEL/VARIANT/LANGUAGE.

this_step = wiring.step("score")


# Score a treebank by running a model.
rule score:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        model=this_step.chosen("model"),  # models/MODEL/model.json
        file=this_step.chosen("file"),  # files/NAME/file.json, or a trained model of whole words
        weights=this_step.chosen("weights"),  # what a `train…` rule put on top of the model
        stored=this_step.chosen("stored"),  # another system's scores.parquet, or a states.arrow
        batch=this_step.batch,
    output:
        scores=droppable(in_results("systems/{name}/scores.parquet")),
        records=this_step.records,
    log:
        this_step.log,
    wildcard_constraints:
        name=this_step.own_systems,
    conda:
        this_step.environment
    threads: this_step.threads
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB


this_step = wiring.step("score_light")


# Score a treebank without running a model.
rule score_light:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        model=this_step.chosen("model"),  # models/MODEL/model.json
        file=this_step.chosen("file"),  # files/NAME/file.json, or a trained model of whole words
        weights=this_step.chosen("weights"),  # what a `train…` rule put on top of the model
        stored=this_step.chosen("stored"),  # another system's scores.parquet, or a states.arrow
        batch=this_step.batch,
    output:
        scores=droppable(in_results("systems/{name}/scores.parquet")),
        records=this_step.records,
    log:
        this_step.log,
    wildcard_constraints:
        name=this_step.own_systems,
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB


this_step = wiring.step("plan_shards")


# Print what a costly scorer will take, and split the sentences evenly by that.
rule plan_shards:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        model=this_step.chosen("model"),  # models/MODEL/model.json
        batch=this_step.batch,
    output:
        shards=in_results("systems/{name}/shards.json"),
        records=this_step.records,
    log:
        this_step.log,
    priority: 1
    localrule: True
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB


this_step = wiring.step("score_shard")


# Score one of those shards.
rule score_shard:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        shards=this_step.reads("systems/{name}/shards.json"),
        model=this_step.chosen("model"),  # models/MODEL/model.json
        weights=this_step.chosen("weights"),  # what a `train…` rule put on top of the model
        batch=this_step.batch,
    output:
        scores=temp(in_results("systems/{name}/shards/{shard}.parquet")),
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


this_step = wiring.step("merge_shards")


# Put the shards back in file order.
rule merge_shards:
    input:
        shard=this_step.chosen("shard"),  # each systems/{name}/shards/NUMBER.parquet
        batch=this_step.batch,
    output:
        scores=droppable(in_results("systems/{name}/scores.parquet")),
        records=this_step.records,
    log:
        this_step.log,
    wildcard_constraints:
        name=this_step.own_systems,
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB
