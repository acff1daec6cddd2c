// The list of memories beside the selected one, and the decisions on it.
import { get, post } from "../api.js";
import { fill, h, prose } from "../dom.js";
import { count, joined, number } from "../format.js";
import { askReason, memoryForm } from "../forms.js";
import { address, memoryAddress, noteInAddress, showAgain } from "../routes.js";
import { button, choice, dialog, empty, searchBox, tag, toast } from "../widgets.js";
import { Proposal } from "./proposal.js";

const SHELVES = {
  waiting: "To review",
  approved: "Approved",
  dismissed: "Dismissed",
  candidate: "Candidates",
  known: "Already written",
  superseded: "Superseded",
  stale: "Stale",
};
const USUAL_REASONS = [
  "Only true for that one task",
  "Obvious from the code",
  "Wrong, or no longer true",
  "Too vague to act on",
  "Said elsewhere already",
];
const ROWS_AT_A_TIME = 100;

// The ids decided on since the page was loaded, so that undo outlasts a visit to another view.
const decidedIds = [];

export async function showQueue({ shelf, id }) {
  const queue = new Queue(await get("memories", { shelf, id }));
  return { element: queue.element, keys: queue.keys, shown: () => queue.select(queue.find(id) ?? queue.visible[0]) };
}

class Queue {
  constructor({ shelf, counts, memories, folders, mined }) {
    Object.assign(this, { shelf, memories, folders, mined, visible: memories, shown: ROWS_AT_A_TIME });
    this.keys = {
      j: () => this.move(1),
      k: () => this.move(-1),
      a: () => this.decide("approve", {}, this.selected?.personal ? "personal" : "approved"),
      p: () => this.decide("approve", { personal: true }, "personal"),
      e: () => this.edit("text"),
      r: () => this.edit("region"),
      d: () => this.dismiss(),
      u: () => this.undo(decidedIds.at(-1) ?? (this.selected?.decided && this.selected.memory_id)),
      m: () => this.proposal?.showMore(),
      o: () => this.proposal?.openSession(),
      n: () => this.remember(),
    };
    this.rows = new Map();
    this.list = h("div.list");
    this.tally = h("span.faint");
    this.progress = h("progress", { max: memories.length || 1, "aria-label": "Decided" });
    this.pane = h("section.proposal", { "aria-label": "Selected memory" });
    this.shelves = choice("Show", [], shelf, (chosen) => (location.hash = address("queue", { shelf: chosen })));
    this.showShelves(counts);
    const filters = h(
      "div.filters",
      this.shelves,
      searchBox("Filter", "", (words) => this.filter(words)),
      h("p.row.small", this.tally, button("New", this.keys.n, { key: "n", style: "quiet end" })),
    );
    this.element = h(
      "div.queue",
      h("aside", { "aria-label": "Memories" }, filters, this.progress, this.list),
      this.pane,
    );
    this.showList();
  }

  find(id) {
    return this.memories.find((memory) => memory.memory_id === id);
  }

  showShelves(counts) {
    const option = ([value, label]) =>
      h("option", { value, selected: value === this.shelf }, `${label} (${number(counts[value] ?? 0)})`);
    fill(this.shelves, Object.entries(SHELVES).map(option));
  }

  showList() {
    const items = this.visible.slice(0, this.shown).map((memory) => {
      if (!this.rows.has(memory)) this.rows.set(memory, h("li"));
      return this.showRow(memory);
    });
    const showMore = () => {
      this.shown += ROWS_AT_A_TIME;
      this.showList();
    };
    fill(
      this.list,
      h("ol", items),
      this.visible.length > this.shown && button("Show more", showMore, { style: "more" }),
    );
    this.showTally();
  }

  showRow(memory) {
    const onclick = (event) => {
      event.preventDefault();
      this.select(memory);
    };
    const { outcome } = memory;
    const support = memory.sessions
      ? joined(count(memory.sessions, "session"), memory.people > 1 && `${memory.people} people`)
      : "";
    const state = outcome
      ? tag(outcome === "personal" ? "approved" : outcome, outcome)
      : h("span.faint.small", support);
    const link = h(
      "a",
      {
        href: memoryAddress(memory.memory_id),
        class: outcome && "decided",
        "aria-current": memory === this.selected && "true",
        onclick,
      },
      h(
        "span.row",
        tag(memory.kind),
        !outcome && memory.from_agent && tag("flagged", memory.from_agent),
        h("span.end", state),
      ),
      h("span.clamped", prose(memory.text)),
    );
    return this.rows.has(memory) && fill(this.rows.get(memory), link);
  }

  showTally() {
    const decided = this.memories.filter((memory) => memory.outcome).length;
    this.progress.value = decided;
    this.tally.textContent = decided
      ? `${decided} of ${number(this.memories.length)} decided`
      : `${count(this.visible.length, "memory", "memories")}, best first`;
  }

  filter(words) {
    const wanted = words.toLowerCase().split(/\s+/);
    const matches = (memory) =>
      wanted.every((word) => `${memory.kind} ${memory.region} ${memory.text}`.toLowerCase().includes(word));
    this.visible = this.memories.filter(matches);
    this.showList();
    this.select(this.visible[0]);
  }

  select(memory) {
    const previous = this.selected;
    this.selected = memory;
    if (previous) this.showRow(previous);
    if (this.element.isConnected) noteInAddress("queue", { shelf: this.shelf, id: memory?.memory_id });
    const index = this.visible.indexOf(memory);
    const actions = { ...this.keys, undoThis: () => this.undo(memory.memory_id) };
    this.proposal =
      memory && new Proposal(memory, { next: this.visible[index + 1], actions, canUndo: decidedIds.length > 0 });
    fill(this.pane, this.proposal?.parts ?? this.nothingSelected());
    if (!memory) return;
    // With the focus here, the arrow keys scroll the evidence and a screen reader says the wording.
    if (!document.activeElement.matches("input")) this.proposal.article.focus();
    if (index >= this.shown - 1) {
      this.shown = index + ROWS_AT_A_TIME;
      this.showList();
    }
    if (this.showRow(memory)) this.rows.get(memory).scrollIntoView({ block: "nearest" });
  }

  nothingSelected() {
    if (this.visible.length) {
      const next = h("a.button.primary", { href: address("apply") }, "See what would be written");
      return empty(
        "All reviewed",
        "Your decisions are in the ledger. No instruction file changes until you apply them.",
        next,
      );
    }
    if (this.memories.length) return empty("No match", "No memory in this list has all those words.");
    if (!this.mined)
      return empty("Nothing has been mined yet", "Run `memory-pipeline run` in this repository, then reload.");
    if (this.shelf !== "waiting") return empty("Nothing here", "No memory has this status.");
    const candidates = h("a.button", { href: address("queue", { shelf: "candidate" }) }, "Look through the candidates");
    return empty("Nothing to review", "New proposals arrive with the next `memory-pipeline run`.", candidates);
  }

  move(step) {
    const index = this.selected ? this.visible.indexOf(this.selected) : this.visible.length;
    if (this.visible[index + step]) this.select(this.visible[index + step]);
  }

  /** Marks the memory as decided, and selects the next that is not. */
  advance(memory, outcome) {
    memory.outcome = outcome;
    decidedIds.push(memory.memory_id);
    const index = this.visible.indexOf(memory);
    this.select([...this.visible.slice(index), ...this.visible.slice(0, index)].find((other) => !other.outcome));
    this.showTally();
  }

  /** Takes in the server's answer to a change. */
  update(memory, answer) {
    Object.assign(memory, answer.memory);
    this.showShelves(answer.counts);
    this.showRow(memory);
  }

  /** Moves on at once, and marks the memory as undecided again if the server refuses. */
  async decide(action, changes, outcome) {
    const memory = this.selected;
    if (!memory) return;
    const before = memory.outcome;
    this.advance(memory, outcome);
    try {
      this.update(memory, await post(action, { id: memory.memory_id, ...changes }));
    } catch (error) {
      memory.outcome = before;
      forgetDecision(memory.memory_id);
      this.showList();
      if (!this.selected) this.select(memory);
      toast(`Not saved: ${error.message}`, true);
    }
  }

  edit(focus) {
    const memory = this.selected;
    this.proposal?.edit(focus, this.folders, async (changes) => {
      this.update(memory, await post("approve", { id: memory.memory_id, ...changes }));
      this.advance(memory, changes.personal ? "personal" : "approved");
    });
  }

  dismiss() {
    if (!this.selected) return;
    askReason({
      title: "Dismiss this memory",
      explanation: "The reason goes in the ledger, and teaches later runs what you do not want.",
      usual: USUAL_REASONS,
      label: "Dismiss",
      submit: (reason) => void this.decide("dismiss", { reason }, "dismissed"),
    });
  }

  async undo(id) {
    if (!id) return toast("There is nothing to undo.");
    forgetDecision(id);
    const answer = await post("undo", { id });
    toast("Undone.");
    const memory = this.find(id);
    if (!memory || !answer.memory) {
      noteInAddress("queue", answer.memory ? { id } : { shelf: this.shelf });
      return showAgain();
    }
    memory.outcome = null;
    this.update(memory, answer);
    this.showTally();
    this.select(memory);
  }

  remember() {
    const submit = async (values) => {
      const { memory } = await post("remember", values);
      decidedIds.push(memory.memory_id);
      box.close();
      location.hash = memoryAddress(memory.memory_id);
    };
    const blank = { text: "", region: "", kind: "rule", personal: false };
    const box = dialog(
      "Write a memory",
      memoryForm(blank, { folders: this.folders, label: "Approve", submit, cancel: () => box.close() }),
    );
  }
}

function forgetDecision(id) {
  if (decidedIds.includes(id)) decidedIds.splice(decidedIds.lastIndexOf(id), 1);
}
