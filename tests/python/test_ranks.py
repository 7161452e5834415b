"""The package beside mpi4py."""

import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def test_three_ranks_give_the_answers_of_one(launch):
    program = sys.executable, "-B", "-m", "mpi4py", HERE / "on_ranks.py"
    assert launch(*program, ranks=3, OMP_NUM_THREADS="1").split() == ["finished"]


def test_the_example_after_a_fit_without_a_communicator(script):
    """The first fit must not start MPI alone, and one after MPI's end must not abort."""
    page = (HERE.parents[1] / "docs" / "python.md").read_text()
    (example,) = re.findall(r"(?s)```python\n([^`]*mpi4py[^`]*)```", page)
    before = "import mercer\nearly = mercer.SVR().fit([[0], [1]], [0, 1])\n"
    after = """
assert comm.size == 2
MPI.Finalize()
del model
try:
    early.predict([[0]])
except RuntimeError as error:
    print(error)
"""
    assert script(before + example + after, ranks=2).count("finalised") == 2


def test_mpi4py_is_not_needed_and_may_come_later(script):
    code = """
        import sys, mercer
        mercer.SVR().fit([[0], [1]], [0, 1])
        assert "mpi4py" not in sys.modules
        from mpi4py import MPI
        print(mercer.KernelRidge(comm=MPI.COMM_WORLD).fit([[1]], [4]).predict([[1]]).round(9))
    """
    assert script(code).strip() == "[2.]"


def test_mpi4py_s_thread_level_is_kept_to(script):
    code = """
        import concurrent.futures, warnings, mpi4py
        mpi4py.rc.thread_level = "single"
        from mpi4py import MPI
        import mercer
        with warnings.catch_warnings(record=True) as caught:
            ridge = mercer.KernelRidge(threads=2).fit([[1]], [4])
        print(MPI.Query_thread() == MPI.THREAD_SINGLE, ridge.report_["threads"], caught[0].message)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            print(pool.submit(ridge.predict, [[1]]).exception())
    """
    fitted, refused = script(code).splitlines()
    assert fitted.startswith("True 1 MPI has granted only MPI_THREAD_SINGLE")
    assert "call from that thread" in refused
