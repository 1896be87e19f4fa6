# From matrices to trees to counts. These rules know nothing of models.


# Decode every channel in every way that the config lists.
rule decode:
    input:
        treebank=wiring.input("decode", "treebank"),
        scores=wiring.input("decode", "scores"),
    output:
        trees=wiring.output("decode", "trees"),
        sentences=wiring.output("decode", "sentences"),
        excerpt=wiring.output("decode", "excerpt"),
        records=wiring.records("decode"),
    log:
        wiring.log("decode"),
    conda:
        wiring.environment("decode")
    resources:
        **wiring.resources("decode"),
    params:
        run_job=wiring.command("decode"),
        settings=wiring.settings("decode"),
    shell:
        "{params.run_job} --input {input:q} --output {output.trees:q} --settings {params.settings:q} --log {log:q}"


# Put a further gold annotation's sentences at the positions of those with the same words.
rule match_annotation:
    input:
        treebank=wiring.input("match_annotation", "treebank"),
        file=wiring.input("match_annotation", "file"),
    output:
        annotation=wiring.output("match_annotation", "annotation"),
        records=wiring.records("match_annotation"),
    log:
        wiring.log("match_annotation"),
    priority: 1
    conda:
        wiring.environment("match_annotation")
    resources:
        **wiring.resources("match_annotation"),
    params:
        run_job=wiring.command("match_annotation"),
        settings=wiring.settings("match_annotation"),
    shell:
        "{params.run_job} --input {input:q} --output {output.annotation:q} --settings {params.settings:q} --log {log:q}"


# Count the gold edges that the trees contain.
rule evaluate:
    input:
        treebank=wiring.input("evaluate", "treebank"),
        trees=wiring.input("evaluate", "trees"),
        sentences=wiring.input("evaluate", "sentences"),
    output:
        uuas=wiring.output("evaluate", "uuas"),
        relations=wiring.output("evaluate", "relations"),
        counts=wiring.output("evaluate", "counts"),
        arc_lengths=wiring.output("evaluate", "arc_lengths"),
        records=wiring.records("evaluate"),
    log:
        wiring.log("evaluate"),
    conda:
        wiring.environment("evaluate")
    resources:
        **wiring.resources("evaluate"),
    params:
        run_job=wiring.command("evaluate"),
    shell:
        "{params.run_job} --input {input:q} --output {output.uuas:q} --log {log:q}"
