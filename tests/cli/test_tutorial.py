"""Runs the tutorial's commands in one shell, and finds each line that it quotes in their output."""

import os
import re
import subprocess

SEPARATOR = "=== next step ==="


def test_tutorial(mercer):
    page = (mercer.root / "docs" / "tutorial.md").read_text()
    steps = re.findall(r"^```sh\n(.*?)^```\s+^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(steps) == page.count("```sh") > 0
    launch = mercer.root / "tests" / "support" / "launch.sh"
    script = 'set -e; exec 2>&1; mercer() { "$LAUNCH" 1 "$BINARY" "$@"; }\n'
    script += f"echo '{SEPARATOR}'\n".join(commands for commands, _ in steps)
    run = subprocess.run(
        ["sh", "-c", script],
        cwd=mercer.folder,
        env=os.environ | {"LAUNCH": str(launch), "BINARY": str(mercer.binary)},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert run.returncode == 0, run.stdout
    for (_, quoted), output in zip(steps, run.stdout.split(SEPARATOR), strict=True):
        for line in quoted.splitlines():
            assert line in output.splitlines(), output
