import { fill, h, prose } from "./dom.js";
import { button, checkbox, choice, dialog, field, kbd } from "./widgets.js";

const KINDS = ["rule", "fact", "decision", "pitfall", "pointer"];

/** A form that keeps what was typed, and says why, when `submit` fails. */
function form(contents, label, submit, cancel) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h("button.primary", label, kbd("↵"));
  const onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.disabled) return;
    confirm.disabled = true;
    try {
      await submit();
    } catch (error) {
      fill(problem, prose(error.message));
    }
    confirm.disabled = false;
  };
  const onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") cancel();
    if (event.key === "Enter" && event.target.matches("textarea, select")) {
      event.preventDefault();
      event.currentTarget.requestSubmit();
    }
  };
  return h(
    "form",
    { onsubmit, onkeydown },
    contents,
    problem,
    h("div.buttons", confirm, button("Cancel", cancel, { style: "quiet" })),
  );
}

/** Edits a memory's wording, region, kind and audience. `changed` and `submit` are given all four. */
export function memoryForm(memory, { folders, label, submit, cancel, changed = () => {} }) {
  const text = h("textarea.statement", { name: "text", "aria-label": "Wording", required: true, rows: 3 }, memory.text);
  const region = h("input.mono", {
    name: "region",
    value: memory.region,
    list: "folders",
    placeholder: "whole repository",
    autocomplete: "off",
  });
  const kind = choice(
    "Kind",
    KINDS.map((name) => [name, name]),
    memory.kind,
  );
  const personal = checkbox("Keep personal", memory.personal);
  const values = () => ({
    text: text.value,
    region: region.value,
    kind: kind.value,
    personal: personal.control.checked,
  });
  const fields = h(
    "div.fields",
    { oninput: () => changed(values()) },
    field("Region", region),
    field("Kind", kind),
    personal,
  );
  const suggestions = h(
    "datalist",
    { id: "folders" },
    folders.map((value) => h("option", { value })),
  );
  return form([text, fields, suggestions], label, () => submit(values()), cancel);
}

/** Asks for a reason. In the empty box, a digit picks one of `usual`. */
export function askReason({ title, explanation, usual, label, submit }) {
  const onkeydown = (event) => {
    if (input.value || !usual[event.key - 1]) return;
    event.preventDefault();
    input.value = usual[event.key - 1];
  };
  const input = h("input", {
    required: true,
    pattern: ".*\\S.*",
    maxlength: 300,
    autofocus: true,
    autocomplete: "off",
    onkeydown,
  });
  const pick = (reason) => () => {
    input.value = reason;
    input.form.requestSubmit();
  };
  const reasons = usual.map((reason, index) => button([kbd(`${index + 1}`), reason], pick(reason), { style: "quiet" }));
  const contents = [h("div.reasons", reasons), field("Reason", input), h("p.faint.small", explanation)];
  const done = async () => {
    await submit(input.value.trim());
    box.close();
  };
  const box = dialog(
    title,
    form(contents, label, done, () => box.close()),
  );
}
