"""Enough of GitHub to run the example workflow: its `run:` steps are real, and the actions and `gh` stand in."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from memory_pipeline_tests.support import git

WORKFLOW = Path(__file__).parents[3] / "examples" / "team-memory.yml"
_GH = """
import json, os, pathlib, subprocess, sys
file = pathlib.Path(os.environ["GH_DATA"])
data, command = json.loads(file.read_text()), " ".join(sys.argv[1:3])
option = lambda name: sys.argv[sys.argv.index(name) + 1]
assert os.environ["GH_TOKEN"]
if command == "pr create":
    body = pathlib.Path(option("--body-file")).read_text()
    data["pr list"].append({"state": "OPEN", "body": body, "isCrossRepository": False})
elif command == "cache delete":
    data["cache list"] = [cache for cache in data["cache list"] if str(cache["id"]) != sys.argv[3]]
else:
    subprocess.run(["jq", "-r", option("--jq")], input=json.dumps(data[command]), text=True, check=True)
    sys.exit()
file.write_text(json.dumps(data))
"""


class GitHub:
    def __init__(self, folder, remote):
        self.folder, self.remote = folder, remote
        self.context = {"github.token": "made-up", "github.run_attempt": "1"}
        self.environment = {}
        self.runs = 0
        (folder / "bin").mkdir(parents=True)
        (folder / "bin" / "gh").write_text(f"#!{sys.executable}\n{_GH}")
        (folder / "bin" / "gh").chmod(0o755)
        self.data = {"pr list": [], "cache list": [], "repo view": {"isPrivate": True}}

    @property
    def pulls(self):
        return self.data["pr list"]

    def caches(self):
        return [self.folder / f"cache-{cache['id']}" for cache in self.data["cache list"]]

    def run(self, skip=()):
        """Runs the job on a fresh runner. Returns whether it passed, and its log."""
        self.runs += 1
        workflow = yaml.safe_load(WORKFLOW.read_text())
        runner = self.folder / f"runner-{self.runs}"
        self.temp, self.workspace = runner / "temp", runner / "workspace"
        self.temp.mkdir(parents=True)
        (runner / "env").touch()
        self.context |= {"runner.temp": str(self.temp), "github.run_id": str(self.runs)}
        path = [self.folder / "bin", self.folder / "installed" / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        common = os.environ | self.environment | workflow["env"]
        common |= {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(self.folder / "installed")}
        common |= {"RUNNER_TEMP": str(self.temp), "GITHUB_ENV": str(runner / "env"), "GH_DATA": str(runner / "gh")}
        passed, log, succeeded = True, "", set()
        for step in workflow["jobs"]["propose"]["steps"]:
            after = (
                re.fullmatch(r"always\(\) && steps\.(\w+)\.outcome == 'success'", step["if"]) if "if" in step else None
            )
            if step.get("name") in skip or not (after[1] in succeeded if "if" in step else passed):
                continue
            if "uses" in step:
                self._act(step["uses"].partition("@")[0], self._filled(step["with"]))
                continue
            assert "${{" not in step["run"], "An expression in a script would be run as code."
            added = dict(line.split("=", 1) for line in (runner / "env").read_text().splitlines())
            (runner / "gh").write_text(json.dumps(self.data))
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.workspace,
                env=common | added | self._filled(step.get("env", {})),
                capture_output=True,
                text=True,
            )
            self.data = json.loads((runner / "gh").read_text())
            log += done.stdout + done.stderr
            passed &= done.returncode == 0
            succeeded |= set() if done.returncode else {step.get("id")}
        return passed, log

    def _act(self, action, options):
        if action == "actions/checkout":
            git(self.folder, "clone", "-q", self.remote, self.workspace)
        elif action == "actions/cache/restore":
            for newest in self.caches()[:1]:
                shutil.copy(newest, options["path"])
        elif action == "actions/cache/save":
            self.data["cache list"].insert(0, {"id": self.runs})
            shutil.copy(options["path"], self.caches()[0])
        else:
            assert action == "actions/setup-python"

    def _filled(self, values):
        return {
            name: re.sub(r"\$\{\{ (\S+) \}\}", lambda match: self.context.get(match[1], ""), str(value))
            for name, value in values.items()
        }
