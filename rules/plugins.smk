# A plug-in needs no rule. Its scorer runs in `score` or `score_light`, and any step of its own gets a rule here.

for plug_in_step in wiring.plug_in_steps:
    this_step = wiring.step(plug_in_step)

    rule:
        name:
            plug_in_step
        input:
            unpack(this_step.inputs),
        output:
            **{name: droppable(path) if name == "scores" else path for name, path in this_step.outputs.items()},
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
