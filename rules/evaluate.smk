# From matrices to trees to counts. These rules know nothing of models.

this_step = wiring.step("decode")


# Decode every channel in every way that the config lists.
rule decode:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        scores=this_step.reads("systems/{name}/scores.parquet"),
        batch=this_step.batch,
    output:
        trees=in_results("systems/{name}/trees.parquet"),
        sentences=in_results("systems/{name}/sentences.parquet"),
        excerpt=in_results("systems/{name}/excerpt.parquet"),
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


this_step = wiring.step("evaluate")


# Count the gold edges that the trees contain.
rule evaluate:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        trees=this_step.reads("systems/{name}/trees.parquet"),
        sentences=this_step.reads("systems/{name}/sentences.parquet"),
        batch=this_step.batch,
    output:
        uuas=in_results("systems/{name}/uuas.parquet"),
        relations=in_results("systems/{name}/relations.parquet"),
        counts=in_results("systems/{name}/counts.parquet"),
        arc_lengths=in_results("systems/{name}/arc_lengths.parquet"),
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


this_step = wiring.step("match_annotation")


# Put a further gold annotation's sentences at the positions of those with the same words.
rule match_annotation:
    input:
        treebank=this_step.reads("treebanks/{language}/treebank.parquet"),
        file=this_step.chosen("file"),  # each files/NAME/file.json
        batch=this_step.batch,
    output:
        annotation=in_results("annotations/{name}/annotation.parquet"),
        records=this_step.records,
    log:
        this_step.log,
    priority: 1
    conda:
        this_step.environment
    resources:
        **this_step.resources,
    params:
        **this_step.params,
    shell:
        RUN_JOB
