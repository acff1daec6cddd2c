// One memory: its wording, where it would go, who said it, and the evidence in its conversation.
import { get } from "../api.js";
import { conversation } from "../conversation.js";
import { fill, h, prose } from "../dom.js";
import { count, day, joined, places } from "../format.js";
import { memoryForm } from "../forms.js";
import { address, messageAddress } from "../routes.js";
import { button, latestInto, memoryLink, notice, paged, tag } from "../widgets.js";

const LONG_WORDING = 170;
const PEOPLE_NAMED = 4;

const evidenceLists = new WeakMap();

/** Fetched once, so that the queue can ask for the next memory's ahead of time. */
function evidenceFor(memory) {
  if (!evidenceLists.has(memory)) {
    const list = paged("evidence", { id: memory.memory_id }, evidenceList);
    list.catch(() => evidenceLists.delete(memory));
    evidenceLists.set(memory, list);
  }
  return evidenceLists.get(memory);
}

export class Proposal {
  /** What the list knows shows at once; the rest is filled in as it arrives. */
  constructor(memory, { next, actions, canUndo }) {
    this.memory = memory;
    this.wording = h("div.wording");
    this.remarks = h("div.wording");
    this.destination = h("dd", "…");
    this.witnesses = h("dd.row", "…");
    this.evidence = h("div");
    this.actions = actionBar(memory, actions, canUndo);
    const seen = [...new Set([day(memory.first_seen), day(memory.last_seen)])].join(" – ");
    const facts = h(
      "dl.facts",
      h("div", h("dt", memory.status === "approved" ? "Goes to" : "Would go to"), this.destination),
      h("div", h("dt", memory.kind === "rule" ? "Said by" : "In the sessions of"), this.witnesses),
      h(
        "div",
        h("dt", memory.sessions ? `Seen in ${count(memory.sessions, "session")}` : "Written"),
        h("dd", seen || "undated"),
      ),
    );
    const about = h(
      "p.row.small.faint",
      tag(memory.kind),
      h("span", { class: memory.region && "mono" }, memory.region ? `${memory.region}/` : "whole repository"),
      memory.personal && h("span", "personal"),
      memory.call_id && h("a.end", { href: address("call", { id: memory.call_id }) }, "Judged by a model"),
      h("span.mono", { class: !memory.call_id && "end" }, memory.memory_id),
    );
    this.article = h(
      "article",
      { tabindex: -1, "aria-label": memory.text },
      about,
      this.wording,
      this.remarks,
      facts,
      this.evidence,
    );
    this.parts = [this.article, this.actions];
    this.showWording();
    // Whoever holds a key down passes most memories without reading them.
    setTimeout(() => this.wording.isConnected && Promise.all([this.showEvidence(next), this.showDetails()]), 30);
  }

  get isEditing() {
    return this.actions.hidden;
  }

  showWording() {
    const { text, reasoning } = this.memory;
    this.actions.hidden = false;
    fill(
      this.wording,
      h("h1", { class: text.length > LONG_WORDING && "long" }, prose(text)),
      reasoning && h("p", prose(reasoning)),
    );
  }

  async showEvidence(next) {
    const list = await evidenceFor(this.memory);
    if (!this.evidence.isConnected) return;
    fill(this.evidence, list);
    if (next) evidenceFor(next);
  }

  async showDetails() {
    const detail = await get("memory", { id: this.memory.memory_id });
    const { status, status_reason } = this.memory;
    // A disagreement is also the status's reason and a health finding; the link to the other side says it once.
    const disputed = detail.opposites.length > 0;
    this.savedDestination = detail.destination;
    fill(this.destination, detail.destination);
    fill(this.witnesses, witnesses(detail.witnesses));
    fill(
      this.remarks,
      detail.flag && notice("flagged", `Flagged by ${detail.flag.by}`, prose(detail.flag.reason)),
      status_reason && !(disputed && status === "proposed") && notice(status, status, prose(status_reason)),
      detail.findings
        .filter(([row]) => row.file || !(disputed && row.finding === "contradicted"))
        .map((twins) => findingNotice(twins, this.memory)),
      detail.opposites.map((other) =>
        notice("contradicted", joined("The opposite", other.status, day(other.last_seen)), memoryLink(other)),
      ),
    );
  }

  edit(focus, folders, submit) {
    const showDestination = latestInto(this.destination);
    const changed = ({ region, personal }) =>
      showDestination(
        get("destination", { id: this.memory.memory_id, region, personal: `${personal}` }).catch(() => "…"),
      );
    const cancel = () => {
      this.showWording();
      this.article.focus();
      showDestination(this.savedDestination);
    };
    if (!this.isEditing)
      fill(this.wording, memoryForm(this.memory, { folders, label: "Approve", submit, cancel, changed }));
    this.actions.hidden = true;
    const box = this.wording.querySelector(`[name=${focus}]`);
    box.focus();
    box.setSelectionRange(focus === "text" ? box.value.length : 0, box.value.length);
  }

  showMore() {
    const shown = this.evidence.querySelector(".more");
    shown?.scrollIntoView({ block: "center" });
    shown?.click();
  }

  openSession() {
    this.evidence.querySelector("figcaption a.end")?.click();
  }
}

/** The finding is on this memory, or on an instruction line that this memory is evidence against. */
function findingNotice(twins, memory) {
  const [{ finding, detail, memory_id, file }] = twins;
  if (!file || memory_id === memory.memory_id)
    return detail !== memory.status_reason && notice(finding, finding, prose(detail));
  return notice(
    "flagged",
    `${finding} instruction`,
    h("a", { href: address("health") }, places(twins)),
    " ",
    prose(detail),
  );
}

function actionBar(memory, actions, canUndo) {
  const isDecided = memory.outcome || memory.decided;
  return h(
    "div.actions",
    button("Approve", actions.a, { key: "a", style: "primary" }),
    button("Edit", actions.e, { key: "e" }),
    button("Region", actions.r, { key: "r" }),
    button("Keep personal", actions.p, { key: "p" }),
    button("Dismiss", actions.d, { key: "d" }),
    isDecided
      ? button("Undo this decision", actions.undoThis, { style: "quiet end" })
      : button("Undo", actions.u, { key: "u", style: "quiet end", disabled: !canUndo }),
  );
}

function witnesses(people) {
  const named = people
    .slice(0, PEOPLE_NAMED)
    .map(({ person, sessions }) => h("span", person, sessions > 1 && h("small.faint", ` ×${sessions}`)));
  const others = people.length - named.length;
  return people.length ? [named, others && h("span", `and ${count(others, "other")}`)] : "no transcript here";
}

function evidenceList(citations, total) {
  if (!total) return h("p.faint", "No transcript on this machine shows it: a person or an agent wrote it directly.");
  const card = (citation) =>
    h(
      "figure.evidence",
      h(
        "figcaption.row",
        h("b", citation.person),
        h("span.faint", joined(day(citation.timestamp), citation.agent, citation.branch)),
        citation.call_id && h("a", { href: address("call", { id: citation.call_id }) }, "Model call"),
        h("a.end", { href: messageAddress(citation) }, "Open session"),
      ),
      conversation(citation.turns, citation.person),
    );
  return [h("h2", "Evidence ", h("span.faint", `${total}`)), citations.map(card)];
}
