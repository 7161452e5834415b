"""Mistakes that turn a sound mix into one that must be refused. Each says whether it applied."""

from mixes.mix import SUPERVISED


def holdout_beside_test(mix):
    if not mix.has("--holdout"):
        return False
    mix.options["--test"] = "test"
    mix.fit.refusal = (2, "--holdout")
    return True


def gaps_without_a_policy(mix):
    if not mix.gaps or mix.command not in SUPERVISED:
        return False
    del mix.options["--missing"]
    mix.fit.refusal = (3, "--missing")
    return True


def code_not_declared(mix):
    if mix.gaps != "code" or mix.form.holds != "table":
        return False
    del mix.options["--missing-code"]
    mix.fit.refusal = (3, "--missing-code")
    return True


def counter_as_a_feature(mix):
    names_columns = "=[" in mix.kernel
    if mix.options.get("--drop") != ("counter",) or names_columns:
        return False
    del mix.options["--drop"]
    mix.fit.refusal = (3, "--features")
    return True


def encoding_not_declared(mix):
    if mix.form_name != "windows-1252" or not mix.has("--id"):
        return False
    del mix.options["--encoding"]
    mix.fit.refusal = (3, "--encoding")
    return True


def labels_spelt_alike(mix):
    if not mix.alike or not mix.classes:
        return False
    del mix.options["--exact-labels"]
    mix.fit.refusal = (3, "--exact-labels")
    return True


def key_not_named(mix):
    if mix.link != "id" or mix.form.holds != "matrix":
        return False
    del mix.options["--join"]
    # To a classifier, a column of words that is not the key is one more target.
    second_target = mix.classes and not mix.has("--target")
    mix.fit.refusal = (2, "--target") if second_target else (3, "--join name")
    return True


def steps_without_a_search(mix):
    if mix.command not in SUPERVISED or mix.has("--optimize"):
        return False
    mix.options["--tune-steps"] = 5
    mix.fit.refusal = (2, "--tune-steps")
    return True


def samples_from_neighbors(mix):
    if mix.command != "gp" or not mix.has("--neighbors"):
        return False
    mix.options["--samples"] = 2
    mix.fit.refusal = (2, "--samples")
    return True


def added_groups_under_neighbors(mix):
    if not mix.has("--neighbors") or "site" not in mix.kernel:
        return False
    mix.options["--kernel"] = "rbf(l=1)+same(cols=[site])"
    mix.fit.refusal = (2, "--neighbors")
    return True


def grid_of_other_ranks(mix):
    mix.options["--grid"] = "5x1"
    mix.fit.refusal = (2, "--grid")
    return True


def output_of_another_format(mix):
    if not mix.has("--out"):
        return False
    mix.options["--out"] = "out.xlsx"
    mix.fit.refusal = (2, "out.xlsx")
    return True


def gradient_at_corners(mix):
    predict = mix.others.get("predict")
    if not predict or "exponential" not in mix.kernel:
        return False
    predict.options["--gradient"] = True
    predict.refusal = (2, "--gradient")
    return True


def samples_without_a_posterior(mix):
    predict = mix.others.get("predict")
    if not predict or mix.command == "gp":
        return False
    predict.options["--samples"] = 2
    predict.refusal = (2, "--samples")
    return True


# Those that few mixes allow come first, since the first that applies is likeliest to be made.
MISTAKES = [
    added_groups_under_neighbors,
    encoding_not_declared,
    gradient_at_corners,
    labels_spelt_alike,
    key_not_named,
    samples_from_neighbors,
    counter_as_a_feature,
    code_not_declared,
    holdout_beside_test,
    gaps_without_a_policy,
    samples_without_a_posterior,
    steps_without_a_search,
    output_of_another_format,
    grid_of_other_ranks,
]


def make_mistake(chance, mix):
    for mistake in MISTAKES:
        if chance.flip(0.6) and mistake(mix):
            break
    if mix.fit.refusal:
        mix.others.clear()
