"""Runs the tutorial's commands in one shell, and finds each line that it quotes in their output."""

import re


def test_tutorial(mercer):
    page = (mercer.root / "docs" / "tutorial.md").read_text()
    steps = re.findall(r"^```sh\n(.*?)^```\s+^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(steps) == page.count("```sh") > 0
    outputs = mercer.shell([commands for commands, _ in steps], timeout=300)
    for (_, quoted), output in zip(steps, outputs, strict=True):
        for line in quoted.splitlines():
            assert line in output.splitlines(), output
