// How messages became memories, and where the others were dropped.
import { get } from "../api.js";
import { fill, h, prose } from "../dom.js";
import { count, day, joined } from "../format.js";
import { messageAddress, noteInAddress } from "../routes.js";
import { sankey } from "../sankey.js";
import { checkbox, empty, heading, latestInto, memoryLink, paged } from "../widgets.js";

const HEADINGS = ["Read", "Screened", "Extracted", "Became"];

export async function showFlow({ through }) {
  const { nodes, links, fruitful_links } = await get("flow");
  if (!links.length)
    return { element: empty("No messages yet", "Run `memory-pipeline run` in this repository, then reload.") };
  let chosen = through?.split(",");
  let withDropped = true;
  const chart = h("div.scrolls");
  const rows = h("section", h("p.faint.more", "Choose a band or a bar to read its messages."));
  const showRows = latestInto(rows);
  function open(ids) {
    chosen = ids;
    noteInAddress("flow", { through: `${ids}` });
    const title = ids.map((id) => nodes.find((node) => node.id === id)?.label).join(" → ");
    const render = (messages, total) => [
      h("h2", `${title} `, h("span.faint", count(total, "message"))),
      h("ul.entries", messages.map(entry)),
    ];
    return showRows(paged("flow-rows", { through: `${ids}`, fruitful: !withDropped }, render));
  }
  const draw = () =>
    fill(
      chart,
      sankey(nodes, withDropped ? links : fruitful_links, HEADINGS, chosen, (ids) => open(ids).then(reveal)),
    );
  const reveal = () => rows.querySelector("li")?.scrollIntoView({ block: "nearest" });
  function toggleDropped(checked) {
    withDropped = checked;
    draw();
    if (chosen) open(chosen);
  }
  draw();
  const element = h(
    "div.page",
    heading("From messages to memories", "Each band is a number of messages. Gray bands stopped short of the queue."),
    fruitful_links.length && h("div.toolbar", checkbox("Show what was dropped", true, toggleDropped)),
    chart,
    rows,
  );
  return { element, shown: () => chosen && open(chosen) };
}

function entry(row) {
  const score = row.score != null && `score ${row.score.toFixed(2)}`;
  return h(
    "li",
    h(
      "p.row.small",
      h("b", row.person),
      h("span.faint", joined(day(row.timestamp), score)),
      h("a.end", { href: messageAddress(row) }, "Open session"),
    ),
    h("p", prose(row.text, row.quote ?? "")),
    row.memory_id && h("div.small", memoryLink({ memory_id: row.memory_id, text: `→ ${row.memory_text}` })),
  );
}
