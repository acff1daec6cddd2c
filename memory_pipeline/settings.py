"""The user's own settings for one repository. They live in the state folder: a checkout cannot choose them."""

import re
import tomllib
from datetime import date
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta

from memory_pipeline import secret_patterns
from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.project import Project

# A bare user name is an account or a container, as in sftp://ada@host, except over HTTP, where it is often a token.
_CREDENTIALS = re.compile(r"://[^/:]*:(?!//|:)[^@]*@|https?://[^/]*@|://.*\?", re.I)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    sessions: Annotated[tuple[str, ...], Meta(description="Where to read transcripts, in place of the search")] = ()
    aliases: Annotated[
        tuple[Annotated[str, Meta(pattern=r"^[^=]+=.+")], ...],
        Meta(description="Other names, addresses or home folders of a person, each as OTHER=NAME"),
    ] = ()
    secret_patterns: Annotated[tuple[str, ...], Meta(description="More to redact, as RE2 regular expressions")] = ()
    since: Annotated[date | None, Meta(description="Mine only sessions from this day on")] = None
    until: Annotated[date | None, Meta(description="Mine only sessions up to and including this day")] = None
    model: Annotated[str | None, Meta(description="Groups, judges and words: a litellm name, or exchange")] = None
    extract_model: Annotated[str | None, Meta(description="Turns messages into shards; defaults to model")] = None
    screen_model: Annotated[str | None, Meta(description="Screens messages in place of the classifier")] = None
    max_cost: Annotated[float, Meta(ge=0, description="The most that one run may spend, in US dollars")] = 5.0
    max_tokens: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="The most tokens that one run may use or queue")
    ] = None
    judge_only: Annotated[bool, Meta(description="Use model only to judge and word the best proposals")] = False
    concurrency: Annotated[int, Meta(ge=1, le=64, description="Model calls in flight at once")] = 4
    call_timeout: Annotated[float, Meta(gt=0, description="Seconds to wait for one model call")] = 300.0
    prices: Annotated[
        dict[str, tuple[Annotated[float, Meta(ge=0)], Annotated[float, Meta(ge=0)]]],
        Meta(description="By model, US dollars per million tokens in and out, in place of litellm's list"),
    ] = msgspec.field(default_factory=dict)
    model_context: Annotated[
        Annotated[int, Meta(ge=1024)] | None, Meta(description="A local model's context in tokens; else it is asked")
    ] = None
    endpoints: Annotated[
        dict[str, dict[str, str]], Meta(description="By model, the endpoint variables that were set when it was saved")
    ] = msgspec.field(default_factory=dict)
    root_budget: Annotated[int, Meta(ge=1, description="The most lines in the root draft")] = 50
    recent_days: Annotated[float, Meta(gt=0, description="For how many days the guard protects a change")] = 14
    lease_minutes: Annotated[float, Meta(gt=0, description="How long an idle session keeps its leases")] = 30
    context_tokens: Annotated[int, Meta(ge=100, le=2000, description="The most that a hook adds at once")] = 600
    background_hours: Annotated[float, Meta(ge=0, description="Hours between runs at session end; 0 for none")] = 6.0
    schedule: Annotated[str, Meta(description="When the schedule runs, as a cron expression")] = "0 6 * * *"
    export_to: Annotated[str | None, Meta(description="Where every run exports your own sessions")] = None
    export_delay_hours: Annotated[
        float, Meta(ge=0, le=24 * 365, description="How long a session must be idle before a run exports it")
    ] = 24.0
    scheduler: Annotated[str | None, Meta(description="The Dask scheduler whose workers read transcripts")] = None

    @property
    def models(self) -> list[str]:
        return sorted({model for model in (self.model, self.extract_model, self.screen_model) if model})

    def __post_init__(self) -> None:
        secret_patterns.check(self.secret_patterns)
        # Locations are saved, stored with each session and printed.
        if any(_CREDENTIALS.search(place or "") for place in (*self.sessions, self.export_to, self.scheduler)):
            raise ValueError(
                "a URL may hold no password, token or query. Give credentials through the environment or fsspec's "
                "configuration"
            )


def load_settings(project: Project, overrides: dict[str, Any] | None = None) -> Settings:
    """The saved settings, with `overrides` holding for this run alone."""
    _validated(saved := _saved(project), str(project.settings_file))
    return _validated(saved | (overrides or {}), "the options")


def save_setting(project: Project, name: str, value: object) -> None:
    """Saves one setting; None restores its default. Comments in the file are kept."""
    import tomlkit

    _check_name(name)
    _saved(project)
    document = tomlkit.parse(_text(project))
    if value is None:
        document.pop(name, None)
    else:
        document[name] = msgspec.to_builtins(getattr(_validated({name: value}, "the command"), name))
    project.create_state()
    write_whole(project.settings_file, tomlkit.dumps(document))


def describe_settings(project: Project, only: str | None = None) -> list[dict[str, Any]]:
    if only:
        _check_name(only)
    values = msgspec.to_builtins(load_settings(project))
    hints = get_type_hints(Settings, include_extras=True)
    return [
        {"name": name, "value": values[name], "meaning": hints[name].__metadata__[-1].description}
        for name in ([only] if only else Settings.__struct_fields__)
    ]


def _check_name(name: str) -> None:
    if name not in Settings.__struct_fields__:
        raise UserError(f"There is no setting named {name}. The settings are: {', '.join(Settings.__struct_fields__)}.")


def _text(project: Project) -> str:
    return project.settings_file.read_text(encoding="utf-8-sig") if project.settings_file.exists() else ""


def _saved(project: Project) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(project))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{project.settings_file} is not valid UTF-8 TOML: {error}. Mend or delete it.") from error


def _validated(values: dict[str, Any], origin: str) -> Settings:
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"Bad setting in {origin}: {error}. `memory-pipeline settings` describes each.") from error
