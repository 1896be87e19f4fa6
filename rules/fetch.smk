# Only these rules use the network. They run on the submit host, and first, so that bad input fails early.
# They have no input files: a source is known by the checksums in its `settings`, not by its place or its date.


# Find or download a treebank, check it, and store a normalised copy.
rule fetch_treebank:
    input:
        unpack(wiring.inputs("fetch_treebank")),
    output:
        treebank=wiring.output("fetch_treebank", "treebank"),
        records=wiring.records("fetch_treebank"),
    log:
        wiring.log("fetch_treebank"),
    priority: 3
    localrule: True
    conda:
        wiring.environment("fetch_treebank")
    resources:
        **wiring.resources("fetch_treebank"),
    params:
        run_job=wiring.command("fetch_treebank"),
        settings=wiring.settings("fetch_treebank"),
    shell:
        "{params.run_job} --output {output.treebank:q} --settings {params.settings:q} --log {log:q}"


# Download a model, and pin its revision and checksums.
rule fetch_model:
    input:
        unpack(wiring.inputs("fetch_model")),
    output:
        model=wiring.output("fetch_model", "model"),
        records=wiring.records("fetch_model"),
    log:
        wiring.log("fetch_model"),
    priority: 2
    localrule: True
    conda:
        wiring.environment("fetch_model")
    resources:
        **wiring.resources("fetch_model"),
    params:
        run_job=wiring.command("fetch_model"),
        settings=wiring.settings("fetch_model"),
    shell:
        "{params.run_job} --output {output.model:q} --settings {params.settings:q} --log {log:q}"


# Pin one of the user's own files by its checksum.
rule fetch_file:
    input:
        unpack(wiring.inputs("fetch_file")),
    output:
        file=wiring.output("fetch_file", "file"),
        records=wiring.records("fetch_file"),
    log:
        wiring.log("fetch_file"),
    priority: 2
    localrule: True
    conda:
        wiring.environment("fetch_file")
    resources:
        **wiring.resources("fetch_file"),
    params:
        run_job=wiring.command("fetch_file"),
        settings=wiring.settings("fetch_file"),
    shell:
        "{params.run_job} --output {output.file:q} --settings {params.settings:q} --log {log:q}"
