"""The time that kernels without a closed form add to the Gram phase."""

from benchlib import Bench, Words, run_parts, workload


def ridge_with(bench: Bench, rows: int, features: int, nu: float) -> Words:
    kernel = f"matern(nu={nu},l=2,cols=[1-{features}])"
    data = bench.rows("kin40k.csv", 0, rows)
    return ["krr", data, "--kernel", kernel, "--lambda", 0.01, "--solver", "cholesky"]


@workload("matern", rows=10_000, outputs=False)
def matern_job(bench: Bench, rows: int) -> Words:
    return ridge_with(bench, rows, 8, 0.8)


def matern(bench: Bench) -> None:
    for features in (2, 8):
        runs = bench.compare(
            general=bench.mercer(*ridge_with(bench, matern_job.rows, features, 0.8)),
            closed=bench.mercer(*ridge_with(bench, matern_job.rows, features, 1.5)),
        )
        bench.at_most(
            f"Gram phase in {features} features, nu = 0.8 over nu = 1.5",
            3,
            runs["general"]["seconds.gram"],
            runs["closed"]["seconds.gram"],
            "s",
        )


if __name__ == "__main__":
    run_parts("Kernels", [matern])
