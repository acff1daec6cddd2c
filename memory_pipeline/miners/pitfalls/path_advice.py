"""Advice on paths that are not there: a missing folder, a misnamed file, wrong guesses and the wrong working folder."""

from collections.abc import Iterator, Sequence
from posixpath import basename, dirname, splitext

from memory_pipeline.miners.pitfalls.advice import Advice, Met, grouped, votes, witnesses
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.text.phrasing import is_plain, listed_as_code

_NAMES_SHOWN = 4
_OFTEN = 3


def advise_on_paths(evidence: Sequence[Met], checkout: Checkout) -> Iterator[Advice]:
    plain = [met for met in evidence if is_plain(met.subject)]
    yield from _wrong_working_folder([met for met in plain if checkout.tree.holds(met.subject)], checkout)
    missing = [
        met for met in plain if not checkout.tree.holds(met.subject) and not _written_from_elsewhere(met, checkout)
    ]
    # Build output and private files are missing from one checkout and present in the next.
    ignored = checkout.ignored({met.subject for met in missing})
    missing = [met for met in missing if met.subject not in ignored]
    guesses = []
    for path, tries in grouped(missing, lambda met: _first_missing(met.subject, checkout)).items():
        if any(met.subject != path for met in tries):
            yield from _missing_folder(path, tries, checkout)
        elif advice := _misnamed_file(path, tries, checkout) or _dead_reference(path, tries, checkout):
            yield advice
        elif splitext(path)[1]:
            guesses += tries
    for folder, tries in grouped(guesses, lambda met: dirname(met.subject)).items():
        yield from _wrong_guesses(folder, tries, checkout)


def advise_on_ignored(evidence: Sequence[Met], checkout: Checkout) -> Iterator[Advice]:
    by_path = grouped((met for met in evidence if is_plain(met.subject)), lambda met: met.subject)
    for path in sorted(checkout.ignored(by_path) & by_path.keys()):
        if path in checkout.tree.folders:
            text = (
                f"`{path}/` is in `.gitignore` although some files in it are tracked, so `git add` refuses its paths: "
                "stage changes to the tracked ones with `git add -u`, and leave new ones out of commits."
            )
        else:
            text = f"`{path}` is git-ignored: leave it out of `git add`, which fails on it."
        yield Advice(f"ignored:{path}", text, 0.65, by_path[path])


def _written_from_elsewhere(met: Met, checkout: Checkout) -> bool:
    """Whether a command named a real file by a path that starts in some subfolder."""
    if met.failure.file != met.subject:
        return False
    return checkout.tree.holds(f"{met.failure.folder}/{met.subject}") or checkout.tree.resolve(met.subject) is not None


def _first_missing(path: str, checkout: Checkout) -> str:
    while dirname(path) and dirname(path) not in checkout.tree.folders:
        path = dirname(path)
    return path


def _opened(met: Met, checkout: Checkout) -> list[str]:
    return [path for path in met.failure.opened if path in checkout.tree.files and is_plain(path)]


def _place(folder: str) -> str:
    return f"`{folder}/`" if folder else "the repository root"


def _missing_folder(folder: str, tries: list[Met], checkout: Checkout) -> Iterator[Advice]:
    def namesakes(met: Met) -> list[str]:
        name = basename(met.subject)
        opened = [path for path in _opened(met, checkout) if basename(path) == name]
        return opened or [path for path in checkout.tree.files_ending_in(name) if dirname(path) == dirname(folder)]

    homes = votes(tries, lambda met: map(dirname, namesakes(met)))
    if homes and homes[0][0].endswith(f"/{folder}"):  # The folder is there, and was named from inside its parent.
        return
    if not homes or homes[0][1] * 3 < witnesses(met for met in tries if met.subject != folder):
        return
    home = homes[0][0]
    files = [path for path, _ in votes(tries, namesakes) if dirname(path) == home][:_NAMES_SHOWN]
    verb = "are" if len(files) > 1 else "is"
    where = "directly in" if home == dirname(folder) else "in"
    text = f"There is no `{folder}/` folder: {listed_as_code(map(basename, files))} {verb} {where} {_place(home)}."
    yield Advice(f"path:{folder}", text, 0.9 if homes[0][1] > 1 else 0.6, tries, files)


def _misnamed_file(path: str, tries: list[Met], checkout: Checkout) -> Advice | None:
    """The same file under another extension, or in another folder."""

    def lookalikes(met: Met) -> Iterator[str]:
        for other in _opened(met, checkout):
            same_stem = splitext(other)[0] == splitext(path)[0]
            if same_stem or basename(other) == basename(path):
                yield other

    found = votes(tries, lookalikes)
    if not found or found[0][1] * 2 < witnesses(tries):
        return None
    right, agreeing = found[0]
    text = f"There is no `{path}`: the file is `{right}`."
    return Advice(f"path:{path}", text, 0.9 if agreeing > 1 else 0.6, tries, [right])


def _dead_reference(path: str, tries: list[Met], checkout: Checkout) -> Advice | None:
    """A file with no successor, which sessions keep trying because a document sends them there."""
    neighbours = votes(
        tries, lambda met: [other for other in _opened(met, checkout) if dirname(other) == dirname(path)]
    )
    if witnesses(tries) < _OFTEN or "/" not in path or (neighbours and neighbours[0][1] > 1):
        return None
    sources = [source for source in checkout.mentioning(path) if source.endswith(".md") and is_plain(source)]
    if not sources:
        return None
    text = f"There is no `{path}`, although `{sources[0]}` refers to it: do not look for it."
    return Advice(f"path:{path}", text, 0.55, tries, sources[:1])


def _wrong_guesses(folder: str, tries: list[Met], checkout: Checkout) -> Iterator[Advice]:
    """Sessions guess at names in one folder, and end up in the same files."""

    def neighbours(met: Met) -> list[str]:
        return [path for path in _opened(met, checkout) if dirname(path) == folder][:2]

    agreed = [path for path, count in votes(tries, neighbours) if count > 1][:2]
    led_there = [met for met in tries if set(neighbours(met)).intersection(agreed)]
    wrong = votes(led_there, lambda met: [basename(met.subject)])
    # Different guesses that end in one file by chance were after different things.
    if wrong and (wrong[0][1] > 1 or witnesses(led_there) > _OFTEN) and witnesses(led_there) * 2 >= witnesses(tries):
        names = listed_as_code([name for name, _ in wrong[:_NAMES_SHOWN]], "or")
        text = f"There is no {names} in {_place(folder)}: look in {listed_as_code(map(basename, agreed))}."
        evidence = led_there + [met for met in tries if not neighbours(met)]
        yield Advice(f"guess:{folder}", text, 0.85 if wrong[0][1] >= _OFTEN else 0.7, evidence, agreed)


def _wrong_working_folder(evidence: Sequence[Met], checkout: Checkout) -> Iterator[Advice]:
    """A path that exists, written from the root while an earlier `cd` was still in force."""
    strayed = [
        met
        for met in evidence
        if met.failure.file == met.subject and met.failure.folder and met.failure.folder in checkout.tree.folders
    ]
    if strayed:
        usual, count = votes(strayed, lambda met: [met.failure.folder])[0]
        folder = usual if is_plain(usual) and count * 2 > witnesses(strayed) else "<folder>"
        text = (
            f"The shell stays where `cd {folder}` leaves it, and paths written from the repository root then fail: "
            f"use a subshell, `(cd {folder} && …)`, or go back to the root first."
        )
        yield Advice("folder:cd", text, 0.55, strayed)
