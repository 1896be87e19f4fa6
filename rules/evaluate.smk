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
