# What all rules share. Settings reach a job in its JSON file, so no name from the config enters a command.

import shlex

CPU_ENV = "../envs/cpu.yaml"
MODEL_ENV = "../envs/gpu.yaml" if study.uses_gpu else CPU_ENV


def quoted(path):
    return shlex.quote(path).replace("{", "{{").replace("}", "}}")


RUN_JOB = f"{quoted(study.python)} {quoted(study.script)} {{input.job:q}} {{log:q}} {quoted(study.package)}"


def matrices(path):
    return path if study.config.keep_matrices else temp(path)


def trained(weights):
    folder = weights.rpartition("/")[0]
    return [f"{RESULTS}/{weights}", *(f"{RESULTS}/{folder}/{name}.parquet" for name in TRAINING_TABLES)]
