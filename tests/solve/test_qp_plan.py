"""The quadratic programme under the memory that its plan asks for."""

import re

import numpy as np


def test_a_job_script_leaves_room_for_the_working_set_to_grow(mercer):
    """Hundreds of rows are free. Sets of 256 would reach the limit on steps."""
    mercer.skip_if_sanitized()
    x = np.random.default_rng(0).uniform(size=(900, 6))
    y = np.exp(x[:, 0] * x[:, 1]) / (1 + x[:, 2:].sum(axis=1))
    fit = ("svr", mercer.write("d.npy", np.column_stack([x, y])), "--kernel", "rbf(l=1.5)")
    fit += ("--cost", 1e4, "--epsilon", 1e-5, "--tolerance", 1e-7, "--max-iterations", 300_000)
    fit += ("--threads", 1, "--report", "r.json")
    mercer(*fit, "--sbatch", "job")
    asked = re.search(r"--mem=(\d+)M", mercer.path("job").read_text())[1]
    report = mercer(*fit, env={"SLURM_MEM_PER_NODE": asked}).report
    assert report["iterations"] > 50 * 900
    assert report["peak_rss_mb"] <= int(asked)
