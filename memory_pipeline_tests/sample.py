"""The sample team, mined."""

from memory_pipeline.operations.demo import lay_out
from memory_pipeline.project import Project
from memory_pipeline_tests.made_up_sessions import ClaudeSession
from memory_pipeline_tests.support import run_stages

MARKUP = "<img src=x onerror=document.title=1><script>document.title=1</script> [link](javascript:document.title=1)"


def mined_sample_team(folder, **settings):
    """It has two more sessions, with markup wherever a transcript can put it, and one damaged file."""
    root, sessions = lay_out(folder)
    for day in (250, 251):
        session = ClaudeSession(person="<b>eve<b>", day=day, branch=MARKUP)
        session.human(f"Fix the template {MARKUP}").edit("<i>page.html").shell(f"echo '{MARKUP}'", fails=MARKUP)
        session.agent(f"I put it in the template. {MARKUP}")
        session.human(f"No, never use raw markup in any template, always use the escape helper instead of {MARKUP}")
        session.agent("You're right, sorry.")
        path = session.save(sessions)
    path.write_text("{not json\n" + path.read_text())
    project = Project(root, folder / "state")
    run_stages(project, sessions=[str(sessions)], **settings)
    return project
