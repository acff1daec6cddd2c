// The changes that approved memories make to the instruction files, and the button that writes them.
import { get, post } from "../api.js";
import { h, prose } from "../dom.js";
import { count } from "../format.js";
import { showAgain } from "../routes.js";
import { button, diff, empty, heading, notice, toast } from "../widgets.js";

export async function showApply() {
  const { changes, notes, fingerprint } = await get("plan");
  const files = count(changes.length, "file");
  const write = async () => {
    await post("apply", { fingerprint }).finally(showAgain);
    toast(`Wrote ${files}. Commit the change together with the ledger.`);
  };
  const element = h(
    "div.page.reading",
    heading(
      "Apply",
      "Approved memories go into one marked block of each instruction file. Nothing outside the block changes.",
    ),
    notes.map((note) => notice("note", "Note", prose(note))),
    changes.map((change) => [h("h2.mono", change.path), diff(change.diff.trimEnd().split("\n").slice(2))]),
    changes.length
      ? button(`Write ${files}`, write, { style: "primary more" })
      : empty("Nothing to write", "The instruction files hold everything that is approved."),
  );
  return { element };
}
