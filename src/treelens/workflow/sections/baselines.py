"""The baselines. They score the whole treebank, so that they can stand beside any sample of it."""

from treelens.workflow.builder import Builder
from treelens.workflow.graph import folder_name
from treelens.workflow.job import Job
from treelens.workflow.systems import decodings, system


def add(study: Builder) -> None:
    section = study.config.baselines
    for language, needed in study.protocols.items():
        study.summarise(treebank := study.sources.treebank(language))
        protocols = sorted(needed or {"ravishankar2021", "hoover2021"})
        for method in dict.fromkeys(["adjacent", *section.methods]):
            # Arc lengths depend on which words the protocol keeps.
            for group in [[protocol] for protocol in protocols] if method == "length_matched" else [protocols]:
                own = {"protocol": group[0]} if method == "length_matched" else {}
                folder = "/".join(["systems/baselines", method, *own.values(), folder_name(language)])
                named = system(language, method, seed=None if method == "adjacent" else section.seed)
                settings = {"method": method, "system": named, "selection": {"seed": 0}, **own}
                outputs = {"scores": f"{folder}/scores.parquet"}
                study.graph.add(Job("score_baseline", "score", outputs, {"treebank": treebank}, settings))
                decoders = ["mst", "projective"] if method == "random" else ["mst"]
                study.finish(folder, language, decodings(group, decoders))
