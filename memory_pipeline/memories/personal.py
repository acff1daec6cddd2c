"""Tells a line that is about a person, or one person's machine, from one about the repository."""

import re
from functools import cache, cached_property

from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.git import git
from memory_pipeline.store.database import Database
from memory_pipeline.text.encoder import Vectors, embed
from memory_pipeline.text.words import STOP_WORDS

_THE_SPEAKER = re.compile(r"\b(?:I|i|[Mm]e|[Mm]y|mine|myself)\b(?!\.e)|(?<![\w.])~/|我(?!们|們)")
_ADDRESS = re.compile(r"\w@[\w-]+\.[^\W\d]|(?<![\w`/])@[\w-]+(?![\w/(-]|\.\w)|/(?:home|Users)/\w|\[REDACTED\]")
_SOMEBODY = re.compile(r"\b(?:he|she|him|her|his|hers|himself|herself)\b", re.I)
# Logins, hosts, and telephone, street and account numbers.
_PARTICULAR = re.compile(r"://[\w.-]+|\d[\d .()-]{5,}\d|\d+(?: [A-Z][a-z]+){2}|\b(?=\w*\d)(?=\w*[^\W\d])\w{6,}")
CODE = re.compile(r"`[^`]*`|\S*\w[/_.]\w\S*")
CLAUSE_END = re.compile(r"[,;:.!?()—]|\b(?:because|since|while|until|as|so|and)\b")
_WORD = re.compile(r"[^\W\d_]{3,}")
# The encoder puts a word or a clause with the side that it is nearer to, so these stand for their kinds.
_NAMES = (
    "bob,john,maria,ahmed,wei,olga,kenji,anita,dave,sarah,rahul,garcia,nguyen,okafor,schmidt,emma,luis,fatima,alice"
)
_THINGS = (
    "server,python,docker,database,library,test,always,run,use,file,linux,button,format,deploy,cache,english,money,"
    "monday,react,api,avoid,branch,old,small,keep,plugin,framework,cloud,write,change,"
    "main,master,name,helper,general,top,nobody,agent,claude,codex,gemini,jira,github,postgres,redis,slack,make"
)
_PRIVATE = (
    "is off sick,is on parental leave,has an illness,is in hospital for surgery,is pregnant,is depressed,"
    "is going through a divorce,had a death in the family,is being fired,is quitting the company,earns a higher salary,"
    "is lazy and incompetent,has a disability,lives at this home address,is in rehab,is religious,is on holiday,"
    "is having medical treatment,is being sued"
)
_WORK = (
    "run the tests,the build fails,never edit this file,use the helper function,open a pull request,is deprecated,"
    "the service is down,check the health endpoint,leave it as it is,store money in cents,kill the child process,"
    "ask before deploying,is slow,keep it short,write the documentation,add a migration,the user interface,"
    "is out of date,review the code,wait for a review,"
    "fire an event,the address field,commit to a branch,do not do that,it is wrong,"
    "the customer's order,is not installed,times and dates,log in,send an email,make a plan,in this project"
)
_LEAST_LIKENESS, _CLEAR_LIKENESS = 0.4, 0.55


class Particulars:
    def __init__(self, checkout: Checkout, db: Database) -> None:
        self._checkout, self._db = checkout, db

    def are_one_persons(self, text: str) -> bool:
        """For a person's own words: whether they speak of themselves, or of a host or account that is not tracked."""
        return bool(_THE_SPEAKER.search(text)) or self.point_to_somebody(text)

    def point_to_somebody(self, text: str) -> bool:
        return self._names_somebody(text) or _is_private(text)

    @cached_property
    def _people(self) -> set[str]:
        authors = git(self._checkout.root, "log", "--max-count=5000", "--format=%aN", check=False).splitlines()
        people = {*authors, *self._db.column("SELECT DISTINCT person FROM sessions")} - {"unknown", "root"}
        return {name.casefold() for name in people if name}

    def _names_somebody(self, text: str) -> bool:
        prose = CODE.sub(" ", text)
        if _ADDRESS.search(text) or _SOMEBODY.search(prose):
            return True
        if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", prose.casefold()) for name in self._people if " " in name):
            return True
        words = [word for word in dict.fromkeys(_WORD.findall(prose)) if word.lower() not in STOP_WORDS]
        capitalised = [word for word in words if word.istitle() and not prose.lstrip().startswith(word)]
        # The encoder does not know every name, so a capitalised word must show that it is a thing's.
        things = _nearer(capitalised, _THINGS, _NAMES, _CLEAR_LIKENESS)
        unknown = [word for word in capitalised if word not in things and not self._checkout.mentioning(word)]
        names = _nearer(words, _NAMES, _THINGS) + unknown
        known_names = {part for name in self._people for part in name.split()}
        if any(word.casefold() in known_names for word in (*names, *capitalised)):
            return True
        full_names = re.findall(r"(?<=\w )[A-Z][a-z]+ [A-Z][a-z]+", prose)
        # What the tracked files hold already is no news to those who see the pull request.
        particulars = [found.removeprefix("://") for found in _PARTICULAR.findall(text)]
        return any(not self._checkout.mentioning(piece) for piece in (*particulars, *full_names)) or any(
            word.istitle() or not self._checkout.mentioning(word) for word in names
        )


def _is_private(text: str) -> bool:
    clauses = [clause.strip() for clause in CLAUSE_END.split(CODE.sub(" ", text)) if len(clause.split()) > 1]
    return bool(_nearer(clauses, _PRIVATE, _WORK))


def _nearer(texts: list[str], these: str, those: str, least: float = _LEAST_LIKENESS) -> list[str]:
    """The texts that are like one of `these`, and more so than like any of `those`."""
    vectors = embed(texts)
    to_these, to_those = ((vectors @ _examples(side).T).max(axis=1) for side in (these, those))
    return [text for text, a, b in zip(texts, to_these, to_those, strict=True) if a > max(b, least)]


@cache
def _examples(listing: str) -> Vectors:
    return embed(listing.split(","))
