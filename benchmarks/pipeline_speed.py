"""Times whole runs, with all their processes, in J: the CPU time of calling json.loads on every line of the input.

python benchmarks/pipeline_speed.py REPOSITORY SESSIONS [--agentsview PROGRAM] [--repeat N]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memory_pipeline.text.encoder import FOLDER_VARIABLE, encoder_folder

UNIT = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        try: json.loads(line)
        except ValueError: pass
"""


def measure(command, **environment):
    """CPU seconds, wall seconds and peak MiB."""
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return usage.ru_utime + usage.ru_stime, time.monotonic() - started, peak


def one_round(arguments, scratch):
    sessions = scratch / ".claude" / "projects" / "team"
    shutil.copytree(arguments.sessions, sessions)
    home = {"HOME": str(scratch), FOLDER_VARIABLE: str(encoder_folder())}

    def run(state, *options):
        place = ["--repo", arguments.repository, "--state", scratch / state, "--sessions", sessions]
        return measure([sys.executable, "-m", "memory_pipeline", "run", *place, *options], **home)

    results = {"json.loads on every line": measure([sys.executable, "-c", UNIT, sessions])}
    results["run --only sessions"] = run("reading", "--only", "sessions")
    results["The whole run"] = run("whole")
    results["Nothing changed"] = run("whole")
    by_size = sorted(sessions.rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    typical = by_size[len(by_size) // 2]
    shutil.move(typical, scratch / "later")
    run("growing")
    shutil.move(scratch / "later", typical)
    results["One new session"] = run("growing")
    if arguments.agentsview:
        for path in by_size:
            path.rename(sessions / path.name)
        quiet = {
            "AGENTSVIEW_TELEMETRY_ENABLED": "0",
            "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
            "AGENTSVIEW_NO_DAEMON": "1",
        }
        results["agentsview sync"] = measure([arguments.agentsview, "sync"], **home, **quiet)
        results["agentsview sync, nothing changed"] = measure([arguments.agentsview, "sync"], **home, **quiet)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("--agentsview")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    rounds = []
    for _ in range(arguments.repeat):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(one_round(arguments, Path(scratch)))
    medians = {name: [statistics.median(r[name][i] for r in rounds) for i in range(3)] for name in rounds[0]}
    unit = medians["json.loads on every line"][0]
    print("| Command | CPU, in J | CPU seconds | Wall seconds | Peak MiB |\n| --- | --- | --- | --- | --- |")
    for name, (cpu, wall, peak) in medians.items():
        print(f"| {name} | {cpu / unit:.2f} | {cpu:.2f} | {wall:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
