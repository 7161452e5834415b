"""Draws a mix from its seed. By the manual, each run must succeed unless it has a `refusal`."""

import os
import random

from mixes.draw_methods import draw_kernel, draw_method, draw_posterior
from mixes.mistakes import make_mistake
from mixes.mix import CLASSIFIERS, CODE, FORMS, GENERATORS, SUPERVISED, WITHOUT_MODEL, Launch, Mix

UNSUPERVISED = ["oneclass", "eigen", "kpca", "kde", *WITHOUT_MODEL]
COMMANDS = [*SUPERVISED, "gp", "krr", "gp", *UNSUPERVISED, "gp", "krr", "gp", "eigen", "generate"]
GRIDS = {1: ["1x1"], 2: ["1x2", "2x1"], 3: ["1x3", "3x1"], 4: ["2x2", "4x1"]}
CORNERS = ("exponential", "spherical", "brownian")


class Chance(random.Random):
    def flip(self, share=0.5):
        return self.random() < share

    def pick(self, *values):
        return self.choice(values)

    def maybe(self, options, name, *values, share=0.5):
        """Sets an option to one of the values, or a flag if there are none."""
        if self.flip(share):
            options[name] = self.choice(values or [True])


def draw_launch(chance):
    ranks = chance.pick(1, 1, 2, 3, 3, 4)
    options = {"--report": "report.json"}
    chance.maybe(options, "--grid", *GRIDS[ranks], share=0.4)
    chance.maybe(options, "--block", 3, 8, 200)
    chance.maybe(options, "--threads", 1, 2, 3, share=0.4)
    chance.maybe(options, "--memory", "4G", "6000M", share=0.2)
    chance.maybe(options, "--seed", 1, 7, 12345)
    chance.maybe(options, "--quiet", share=0.3)
    return Launch(ranks, options)


def draw_reading(chance, mix, options):
    options |= mix.form.needs
    if mix.link == "position" and mix.form.decimal == ",":  # a lone column of 1,5 is ambiguous
        options["--decimal"] = "comma"
    for name, value in mix.form.allows.items():
        if not (mix.link and value == "no"):  # a target file has a header
            chance.maybe(options, name, value)


def draw_files(chance, mix):
    forms = ["csv", "csv", "csv", *FORMS]
    if mix.command == "kde":
        forms = [name for name in forms if "matrix" not in name and "sparse" not in name]
    mix.form_name = chance.choice(forms)
    form = mix.form
    if form.named and form.words:
        mix.link = chance.pick(None, None, "id", "id", "position")
    else:
        mix.link = chance.pick(None, "position")
    if mix.form_name in ("csv matrix", "grm matrix"):
        mix.link = "id"
    elif mix.form_name == "npy matrix":
        mix.link = "position"
    mix.repeats = mix.link == "id" and mix.command not in WITHOUT_MODEL and chance.flip(0.7)
    mix.twins = form.holds != "matrix" and chance.flip(0.25)
    if form.holds == "table" or mix.link:
        mix.gaps = chance.pick(None, None, "empty", "code")
    is_delimited = form.suffix in (".csv", ".csv.gz", ".tsv") and form.holds == "table"
    mix.empty_row = is_delimited and not mix.link and chance.flip(0.4)
    mix.test_has_targets = chance.flip(0.75)
    if mix.command not in SUPERVISED and not form.named and not mix.link:
        mix.test_has_targets = True  # to these commands --target is a column like any other
    if form.holds != "matrix":
        mix.features = ("a", "b", "c")
    if form.holds == "table" and chance.flip(0.3):
        mix.features += ("colour",)
        mix.options["--one-hot"] = ("colour",)


def draw_targets(chance, mix):
    if mix.command == "krr":
        chance.maybe(mix.options, "--classify", share=0.25)
    several = mix.command in ("krr", "gp", "huber") and (mix.form.holds == "table" or mix.link)
    if mix.command in CLASSIFIERS or mix.has("--classify"):
        mix.classes = chance.pick(2, 3)
        mix.targets = ("label",)
    elif several and chance.flip(0.35):
        mix.targets = chance.pick(("y", "z"), ("z", "y"))
    elif mix.command in SUPERVISED or mix.link or mix.form.holds != "table" or chance.flip():
        mix.targets = ("y",)


def draw_data_options(chance, mix):
    options, form = mix.options, mix.form
    if mix.gaps:
        options["--missing"] = chance.pick("drop", "mean")
    else:
        chance.maybe(options, "--missing", "refuse", "drop", share=0.1)
    if mix.gaps == "code":
        options["--missing-code"] = chance.pick(CODE, f"-99.5,{CODE}")
    else:
        chance.maybe(options, "--missing-code", "none", share=0.1)
    if mix.is_dense and chance.flip(0.35):
        options["--standardize"] = True
    else:
        chance.maybe(options, "--no-standardize", share=0.25)
    if form.holds == "table" and (mix.link == "id" or chance.flip()):
        options["--id"] = ("name",)
    if mix.command not in ("kpca", *WITHOUT_MODEL) and (form.holds == "table" or mix.link):
        chance.maybe(options, "--weights", ("w",), share=0.4)
    if mix.command not in ("spectral", "gram"):
        chance.maybe(options, "--train-rows", 22, share=0.2)
    if form.words and (mix.classes or mix.has("--one-hot")):
        chance.maybe(options, "--exact-labels", share=0.2)
        mix.alike = mix.has("--exact-labels")
    if mix.link:
        options["--target-file"] = "records.txt"
    if mix.link == "id":
        chance.maybe(options, "--join", "name", share=0.5 if mix.has("--id") else 1)
    elif mix.link == "position":
        chance.maybe(options, "--join", "none")


def draw_outputs(chance, mix):
    options, command = mix.options, mix.command
    if command != "psd":
        options["--out"] = chance.pick("-", "-", "out.csv", "out.tsv", "out.csv.gz", "out.npy")
    if command in SUPERVISED and chance.flip(0.35):
        options["--holdout"] = 0.2
        options["--holdout-out"] = "held.csv"
    elif command not in ("spectral", "psd"):
        chance.maybe(options, "--test", "test", share=0.65)
    if command not in WITHOUT_MODEL:
        chance.maybe(options, "--model", "model.h5", share=0.7)
    if command not in ("oneclass", "gram"):
        chance.maybe(options, "--plot", "plot.svg", share=0.3)
    if chance.flip(0.3):
        options["--checkpoint"] = "saved"
        chance.maybe(options, "--checkpoint-interval", "0:01", "5")
        chance.maybe(options, "--time-limit", "60", "1-12")
        mix.stop_after = chance.pick(None, 0, 0.003, 0.02)


def lay_out_columns(chance, mix):
    """Puts each column that an option or a term names into DATA or the target file."""
    options, kernel = mix.options, mix.kernel
    named = {name for value in options.values() if isinstance(value, tuple) for name in value}
    of_rows = [name for name in ("t",) if name in named]
    of_rows += [name for name in ("site", "parent") if name in kernel]
    of_records = [name for name in ("w", "noise", "fold") if name in named] + sorted(mix.targets)
    if mix.form.holds == "table":
        if "site" in of_rows and mix.command in SUPERVISED and chance.flip():
            of_rows.remove("site")
            of_records.insert(0, "site")
        columns = ["a", "b", "c", *options.get("--one-hot", ()), *of_rows]
        if chance.flip(0.4):
            columns.append(chance.pick("junk", "counter"))
            if chance.flip():
                options["--features"] = mix.features
            else:
                options["--drop"] = (columns[-1],)
        chance.shuffle(columns)
        if "--features" in options and "l=ard" in kernel:  # its lengths are in the file's order
            options["--features"] = tuple(name for name in columns if name in mix.features)
        mix.data_columns = [*options.get("--id", ()), *columns]
    else:
        of_records = of_rows + of_records
        mix.data_columns = list(mix.features)

    if mix.link:
        mix.record_columns = ["name", *of_records] if mix.link == "id" else of_records
    elif mix.form.holds == "table":
        mix.data_columns += of_records
    takes_last = mix.command in SUPERVISED and len(mix.targets) == 1 and chance.flip(0.3)
    if mix.targets and (mix.link or mix.form.holds == "table") and not takes_last:
        options["--target"] = mix.targets


def draw_new_rows(mix, options, record_option):
    """The files that go with a test file."""
    if record_option and mix.test_has_records:
        options[record_option] = "test_records.txt"
    mean_only = mix.has("--mean-only") or "--mean-only" in options
    if mix.command == "gp" and mix.form.holds == "matrix" and not mean_only:
        options["--test-diagonal"] = "diagonal.npy"


def has_gradient(mix):
    if not mix.is_dense:
        return False
    if any(family in mix.kernel for family in CORNERS) or (mix.command, mix.classes) == ("svc", 3):
        return False
    if mix.separates and (mix.has("--optimize") or "+" in mix.kernel):  # a kernel for each target
        return False
    return mix.has("--exact-mean") or not mix.has("--neighbors")


def draw_predict(chance, mix):
    launch = draw_launch(chance)
    options = launch.options
    draw_reading(chance, mix, options)
    chance.maybe(options, "--out", "-", "new.csv", "new.npy")
    chance.maybe(options, "--plot", "new.svg", share=0.3 * (mix.command != "oneclass"))
    if has_gradient(mix):
        chance.maybe(options, "--gradient", share=0.7)
    if mix.gaps:
        chance.maybe(options, "--missing", "drop", "mean", share=0.3)
    if mix.gaps == "code":
        chance.maybe(options, "--missing-code", CODE)
    if mix.alike:
        chance.maybe(options, "--exact-labels")
    if mix.has("--id"):
        chance.maybe(options, "--id", ("name",), share=0.3)
    if mix.command == "gp":
        chance.maybe(options, "--mean-only", share=0.25)
        draw_posterior(chance, mix, options, new_rows=True)
    record_option = chance.pick("--target-file", "--target-file", "--test-target-file")
    draw_new_rows(mix, options, record_option)
    if record_option in options and mix.has("--join"):
        is_named = mix.has("--id") or mix.link == "position"
        chance.maybe(options, "--join", mix.options["--join"], share=0.5 if is_named else 1)
    return launch


def draw_plan(chance, mix):
    options = {"--report": "report.json"}
    if chance.flip(0.4):
        options["--sbatch"] = "job.sbatch"
    else:
        options["--dry-run"] = True
    chance.maybe(options, "--plan-nodes", 1, 3)
    chance.maybe(options, "--plan-gflops", 20)
    if chance.flip(0.7):
        options["--plan-cores"] = chance.pick(4, 6)
        chance.maybe(options, "--plan-fastest")
    chance.maybe(options, "--plan-size", "3000x4", share=0.3)
    return Launch(chance.pick(1, 1, 2), options)


def draw_later_runs(chance, mix):
    if chance.flip(0.85):
        mix.others["predict"] = draw_predict(chance, mix)
    if chance.flip(0.3):
        mix.others["info"] = Launch(chance.pick(1, 3), {"--report": "report.json"})
        chance.maybe(mix.others["info"].options, "--coefficients", "centres.csv", share=0.8)
        chance.maybe(mix.others["info"].options, "--quiet")
    is_expansion = mix.has("--exact-mean") or not mix.has("--neighbors")
    has_penalty = mix.has("--lambda", "--cost", "--noise") and not mix.tunes
    comparable = (
        has_penalty and not mix.pilots_kernel and mix.form.holds != "matrix" and mix.classes != 3
    )
    if is_expansion and comparable and chance.flip(0.4):
        mix.others["inner"] = draw_launch(chance)


def draw_generate(chance, mix):
    mix.fit = Launch(chance.pick(1, 2, 3, 4), {"--report": "report.json"})
    mix.generator = chance.pick(*GENERATORS)
    chance.maybe(mix.options, "--rows", 300, 701)
    chance.maybe(mix.options, "--features", 10, 12)
    chance.maybe(mix.options, "--noise-std", 0, 0.05)
    chance.maybe(mix.options, "--out", "-", "out.csv", "out.npy")
    chance.maybe(mix.options, "--seed", 3)
    chance.maybe(mix.options, "--quiet")


def draw_interval(chance, mix):
    options = mix.options
    options |= {"--interval": chance.pick("0,1", "0.5,3"), "--components": chance.pick(1, 4)}
    options["--kernel"] = chance.pick("brownian", "rbf(l=0.3)", "2*matern(nu=2.5,l=0.7)")
    options["--out"] = chance.pick("-", "out.npy")
    chance.maybe(options, "--nodes", 17, 40, share=0.7)
    chance.maybe(options, "--eigenfunctions")
    chance.maybe(options, "--sign-by-values")
    chance.maybe(options, "--solver", "dense", "krylov")
    chance.maybe(options, "--plot", "plot.svg")


def draw_devices(chance, mix):
    """The mock takes a second to compile each expression, so few runs get a GPU."""
    share = float(os.environ.get("MERCER_TEST_GPU_SHARE", 0.1))
    launches = {mix.command: mix.fit, **mix.others}
    for command, launch in launches.items():
        if command in ("generate", "info", "plan"):
            continue
        chance.maybe(launch.options, "--device", "auto", "cpu", share=0.2)
        chance.maybe(launch.options, "--device", "gpu", share=share)
    if "plan" in launches and "--plan-fastest" not in launches["plan"].options:
        chance.maybe(launches["plan"].options, "--plan-gpus", 1, 2)


def draw_mix(seed):
    mix = draw_job(seed)
    draw_devices(Chance(f"devices {seed}"), mix)
    return mix


def draw_job(seed):
    chance = Chance(seed)
    mix = Mix(seed, COMMANDS[seed % len(COMMANDS)], fit=draw_launch(chance))
    if mix.command == "generate":
        draw_generate(chance, mix)
        return mix
    if mix.command == "eigen" and chance.flip(0.2):
        draw_interval(chance, mix)
        return mix

    draw_files(chance, mix)
    draw_reading(chance, mix, mix.options)
    draw_targets(chance, mix)
    draw_data_options(chance, mix)
    draw_outputs(chance, mix)
    draw_kernel(chance, mix)
    draw_method(chance, mix)
    lay_out_columns(chance, mix)
    if mix.has("--test"):
        takes_records = mix.command not in ("oneclass", "gram")
        draw_new_rows(mix, mix.options, takes_records and "--test-target-file")
    if mix.has("--model"):
        draw_later_runs(chance, mix)
    if chance.flip(0.15):
        mix.others["plan"] = draw_plan(chance, mix)
    if chance.flip(0.08):
        make_mistake(chance, mix)
    return mix
