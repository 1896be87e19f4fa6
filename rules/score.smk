# From sentences to matrices. Besides its treebank, a scorer may read a pinned `model` or `file`, `weights` that were
# trained on top of that, and another system's `stored` matrices.


# Score a treebank by running a network.
rule score:
    input:
        treebank=wiring.input("score", "treebank"),
        model=wiring.input("score", "model"),
        file=wiring.input("score", "file"),
        weights=wiring.input("score", "weights"),
        stored=wiring.input("score", "stored"),
    output:
        scores=wiring.output("score", "scores"),
        records=wiring.records("score"),
    log:
        wiring.log("score"),
    wildcard_constraints:
        name=wiring.names("score"),
    conda:
        wiring.environment("score")
    threads: wiring.threads("score")
    resources:
        **wiring.resources("score"),
    params:
        run_job=wiring.command("score"),
        settings=wiring.settings("score"),
    shell:
        "{params.run_job} --input {input:q} --output {output.scores:q} --settings {params.settings:q} --log {log:q}"


# Score a treebank without one.
rule score_light:
    input:
        treebank=wiring.input("score_light", "treebank"),
        model=wiring.input("score_light", "model"),
        file=wiring.input("score_light", "file"),
        weights=wiring.input("score_light", "weights"),
        stored=wiring.input("score_light", "stored"),
    output:
        scores=wiring.output("score_light", "scores"),
        records=wiring.records("score_light"),
    log:
        wiring.log("score_light"),
    wildcard_constraints:
        name=wiring.names("score_light"),
    conda:
        wiring.environment("score_light")
    resources:
        **wiring.resources("score_light"),
    params:
        run_job=wiring.command("score_light"),
        settings=wiring.settings("score_light"),
    shell:
        "{params.run_job} --input {input:q} --output {output.scores:q} --settings {params.settings:q} --log {log:q}"


# Print what a costly scorer will take, and split the sentences evenly by that.
rule plan_shards:
    input:
        treebank=wiring.input("plan_shards", "treebank"),
        model=wiring.input("plan_shards", "model"),
    output:
        shards=wiring.output("plan_shards", "shards"),
        records=wiring.records("plan_shards"),
    log:
        wiring.log("plan_shards"),
    priority: 1
    localrule: True
    conda:
        wiring.environment("plan_shards")
    resources:
        **wiring.resources("plan_shards"),
    params:
        run_job=wiring.command("plan_shards"),
        settings=wiring.settings("plan_shards"),
    shell:
        "{params.run_job} --input {input:q} --output {output.shards:q} --settings {params.settings:q} --log {log:q}"


# Score one of those shards.
rule score_shard:
    input:
        treebank=wiring.input("score_shard", "treebank"),
        shards=wiring.input("score_shard", "shards"),
        model=wiring.input("score_shard", "model"),
        weights=wiring.input("score_shard", "weights"),
    output:
        scores=wiring.output("score_shard", "scores"),
        records=wiring.records("score_shard"),
    log:
        wiring.log("score_shard"),
    conda:
        wiring.environment("score_shard")
    threads: wiring.threads("score_shard")
    resources:
        **wiring.resources("score_shard"),
    params:
        run_job=wiring.command("score_shard"),
        settings=wiring.settings("score_shard"),
    shell:
        "{params.run_job} --input {input:q} --output {output.scores:q} --settings {params.settings:q} --log {log:q}"


# Put the shards back in file order.
rule merge_shards:
    input:
        shard=wiring.input("merge_shards", "shard"),
    output:
        scores=wiring.output("merge_shards", "scores"),
        records=wiring.records("merge_shards"),
    log:
        wiring.log("merge_shards"),
    wildcard_constraints:
        name=wiring.names("merge_shards"),
    conda:
        wiring.environment("merge_shards")
    resources:
        **wiring.resources("merge_shards"),
    params:
        run_job=wiring.command("merge_shards"),
    shell:
        "{params.run_job} --input {input:q} --output {output.scores:q} --log {log:q}"
