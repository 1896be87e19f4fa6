# What else is made of a system's stored attention, beside its trees.

this_step = wiring.step("analyse_heads")


# Find each word's most attended word, and how much attention goes to no word in particular.
rule analyse_heads:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        scores=this_step.reads("systems/{name}/scores.parquet"),
        batch=this_step.batch,
    output:
        directed=in_results("systems/{name}/directed.parquet"),
        directed_heads=in_results("systems/{name}/directed_heads.parquet"),
        most_attended=in_results("systems/{name}/most_attended.parquet"),
        sinks=in_results("systems/{name}/sinks.parquet"),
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


this_step = wiring.step("decode_lower_triangle")


# Decode only what a left-to-right model could see, for a fair comparison with one.
rule decode_lower_triangle:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        scores=this_step.reads("systems/{name}/scores.parquet"),
        batch=this_step.batch,
    output:
        trees=in_results("systems/{name}/lower_triangle.parquet"),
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


this_step = wiring.step("head_trees")


# Copy one head's trees out as CoNLL-U. {name} is MODEL/VARIANT/LANGUAGE/L6-H9.
rule head_trees:
    input:
        trees=this_step.chosen("trees"),  # systems/attention/MODEL/VARIANT/LANGUAGE/trees.parquet
        treebank=this_step.chosen("treebank"),  # treebanks/LANGUAGE/treebank.parquet
    output:
        head=in_results("heads/{name}.conllu"),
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


this_step = wiring.step("head_scores")


# Copy one head's matrices out.
rule head_scores:
    input:
        scores=this_step.chosen("scores"),  # systems/attention/MODEL/VARIANT/LANGUAGE/scores.parquet
    output:
        head=in_results("heads/{name}.parquet"),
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
