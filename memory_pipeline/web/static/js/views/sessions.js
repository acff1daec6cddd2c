// The session browser: a searchable list, and one session's turns.
import { get } from "../api.js";
import { conversation } from "../conversation.js";
import { fill, h, prose } from "../dom.js";
import { count, joined, moment } from "../format.js";
import { address, noteInAddress } from "../routes.js";
import { button, checkbox, choice, empty, heading, latestInto, paged, searchBox } from "../widgets.js";

const HUMAN_ONLY = "Only what people typed";

export async function showSessions({ q = "", person = "", human = false }) {
  const filters = { q, person, human };
  const results = h("div");
  const showResults = latestInto(results);
  const search = () => {
    const asked = { ...filters };
    return showResults(paged("sessions", asked, (rows, total) => sessionList(rows, total, asked)));
  };
  const change = (name) => (value) => {
    filters[name] = value;
    noteInAddress("sessions", filters);
    search();
  };
  const [people] = await Promise.all([get("people"), search()]);
  const toolbar = h(
    "div.toolbar",
    searchBox("Search every message", q, change("q")),
    choice("Person", [["", "Everyone"], ...people.map((name) => [name, name])], person, change("person")),
    checkbox(HUMAN_ONLY, Boolean(human), change("human")),
  );
  return {
    element: h(
      "div.page.reading",
      heading("Sessions", "The transcripts as stored, with secrets redacted. Newest first."),
      toolbar,
      results,
    ),
  };
}

function sessionList(rows, total, { q, human }) {
  if (!total)
    return empty(
      "No session found",
      q ? "No message has that text." : "Sessions appear here after `memory-pipeline run`.",
    );
  const entry = (row) =>
    h(
      "li",
      h(
        "p.row.small",
        h("b", row.person),
        h("span.faint", describe(row)),
        h("span.faint.end", q ? count(row.matches, "match", "matches") : count(row.human_turns, "human turn")),
      ),
      h(
        "a.title.statement.clamped",
        { href: address("session", { id: row.session_id, message: row.message_id, q: q || null, human }) },
        prose(row.title),
      ),
      q && h("p.faint", prose(row.excerpt, q)),
    );
  return [h("p.faint.small.toolbar", { role: "status" }, count(total, "session")), h("ul.entries", rows.map(entry))];
}

const describe = (session) =>
  joined(moment(session.started_at), session.agent, session.is_subagent && "subagent", session.branch);

export async function showSession(parameters) {
  const { id, message, q = "", human = false } = parameters;
  const { session, children, ...first } = await get("session", { id, message, human });
  let { turns, offset } = first;
  const transcript = h("div.transcript");
  async function extend(start, stop) {
    const page = await get("session", { id, human, offset: start });
    if (start < offset) [turns, offset] = [[...page.turns.slice(0, stop - start), ...turns], start];
    else if (start === offset + turns.length) turns = [...turns, ...page.turns];
    draw();
  }
  function draw() {
    const end = offset + turns.length;
    fill(
      transcript,
      offset > 0 && button("Show earlier turns", () => extend(Math.max(0, offset - first.page_size), offset)),
      turns.length ? conversation(turns, session.person, q) : empty("Nothing to show", "Nobody typed in this session."),
      end < first.total && button("Show later turns", () => extend(end), { style: "more" }),
    );
  }
  draw();
  const relative = (label, relativeId) => h("a.small", { href: address("session", { id: relativeId }) }, label);
  const toolbar = h(
    "div.toolbar",
    session.parent_session_id && relative("Parent session", session.parent_session_id),
    children.map((child, index) =>
      relative(`${child.is_subagent ? "Subagent" : "Fork"} ${index + 1}`, child.session_id),
    ),
  );
  const filter = checkbox(
    HUMAN_ONLY,
    Boolean(human),
    (checked) => (location.hash = address("session", { ...parameters, human: checked })),
  );
  const bar = h("div.row.pinned", h("b", session.person), h("span.faint", describe(session)), h("span.end", filter));
  return {
    element: h("div.page.reading", h("h1", prose(session.title)), bar, toolbar, transcript),
    shown: () => transcript.querySelector(".cited")?.scrollIntoView(),
  };
}
