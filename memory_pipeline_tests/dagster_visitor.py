"""Starts the traced Dagster UI that its arguments name, mines through it and browses it. Outside requests fail."""

import shutil
import socket
import sys
import time
from contextlib import suppress

import psutil
from playwright.sync_api import sync_playwright

PORT = 3000
ORIGIN = f"127.0.0.1:{PORT}"
LAUNCH = """mutation {launchRun(executionParams: {selector: {repositoryLocationName: "memory-pipeline",
            repositoryName: "__repository__", jobName: "mine"}}) {__typename}}"""


def wait_for(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(1)


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


def visit(page):
    def graphql(query):
        return page.request.post(f"http://{ORIGIN}/graphql", data={"query": query}).text()

    asked = []
    page.set_default_timeout(120_000)
    page.context.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda opened: asked.append(opened.url))
    wait_for(lambda: "LaunchRunSuccess" in graphql(LAUNCH))
    for path, text in (("asset-groups", "mining"), ("runs", "mine"), ("deployment/locations", "memory-pipeline")):
        page.goto(f"http://{ORIGIN}/{path}")
        page.get_by_text(text).first.wait_for(state="attached")
    status = "{runsOrError {... on Runs {results {status}}}}"
    wait_for(lambda: any(end in graphql(status) for end in ("SUCCESS", "FAILURE")))
    assert "SUCCESS" in graphql(status)
    assert asked and not [url for url in asked if ORIGIN not in url[:32] and not url.startswith("data:")], asked


if __name__ == "__main__":
    tracer = psutil.Popen(sys.argv[1:])
    try:
        wait_for(is_listening)
        with sync_playwright() as playwright:
            visit(playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page())
    finally:
        family = tracer.children(recursive=True)
        for server in tracer.children():
            server.terminate()
        for survivor in psutil.wait_procs(family, timeout=20)[1]:
            with suppress(psutil.NoSuchProcess):
                survivor.kill()
        tracer.wait(120)
