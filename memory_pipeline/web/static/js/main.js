// The shell: navigation, keys and errors. A view is `async (parameters) => ({element, keys, shown})`.
import { changesSaved, get, unlock } from "./api.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { showHelp } from "./help.js";
import { address, currentRoute, noteInAddress } from "./routes.js";
import { showApply } from "./views/apply.js";
import { showCall, showCalls } from "./views/calls.js";
import { showFlow } from "./views/flow.js";
import { showHealth } from "./views/health.js";
import { showHeat } from "./views/heat.js";
import { showQueue } from "./views/queue.js";
import { showSession, showSessions } from "./views/sessions.js";
import { button, empty, toast } from "./widgets.js";

const TABS = [
  { title: "Queue", views: { queue: showQueue }, badge: "waiting" },
  { title: "Health", views: { health: showHealth }, badge: "findings" },
  { title: "Apply", views: { apply: showApply } },
  { title: "Flow", views: { flow: showFlow } },
  { title: "Heat map", views: { heat: showHeat } },
  { title: "Sessions", views: { sessions: showSessions, session: showSession } },
  { title: "Model calls", views: { calls: showCalls, call: showCall } },
].map((tab) => ({ ...tab, link: h("a", { href: address(Object.keys(tab.views)[0]) }, tab.title) }));
const REPEATING_KEYS = ["j", "k"];

const main = document.getElementById("view");
const commonKeys = {
  "?": showHelp,
  "/": () => main.querySelector("input[type=search]")?.focus(),
  ...Object.fromEntries(TABS.map((tab, index) => [index + 1, () => tab.link.click()])),
};
let viewKeys = {};
let visits = 0;

async function showRoute() {
  const visit = ++visits;
  viewKeys = {};
  main.setAttribute("aria-busy", "true");
  const { key } = currentRoute().parameters;
  if (key) {
    noteInAddress(currentRoute().view);
    await unlock(key);
  }
  const { view, parameters } = currentRoute();
  const tab = TABS.find((candidate) => Object.hasOwn(candidate.views, view));
  const current = tab ?? TABS[0];
  TABS.forEach(({ link }) => (link.ariaCurrent = link === current.link ? "page" : null));
  current.link.scrollIntoView({ block: "nearest", inline: "center" });
  document.title = `${current.title} · memory-pipeline`;
  await changesSaved();
  const page = await (tab?.views[view] ?? showQueue)(parameters).catch((error) => ({
    element: empty("This cannot be shown", error.message, button("Try again", showRoute)),
  }));
  if (visit !== visits) return;
  document.querySelector("dialog")?.close();
  fill(main, page.element).removeAttribute("aria-busy");
  main.scrollTop = 0;
  main.focus();
  viewKeys = page.keys ?? {};
  page.shown?.();
  showCounts();
}

async function showCounts() {
  const overview = await get("overview").catch(() => null); // The view itself says what is wrong.
  if (!overview) return;
  document.getElementById("repository").textContent = overview.repository;
  for (const { link, title, badge } of TABS) fill(link, title, overview[badge] && h("small", number(overview[badge])));
}

function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("form, dialog")) return;
  if (event.target.matches("input[type=search], select")) {
    if (event.key === "Escape" || (event.key === "Enter" && event.target.type === "search")) {
      event.preventDefault();
      main.focus();
    }
    return;
  }
  const action = viewKeys[event.key] ?? commonKeys[event.key];
  if (!action) return;
  event.preventDefault();
  // After a click beside an unfinished edit, a key must not decide on the old wording.
  const editing = main.querySelector("form textarea");
  if (editing) return editing.focus();
  // A key that is held down must not approve the whole queue.
  if (!event.repeat || REPEATING_KEYS.includes(event.key)) action();
}

function switchTheme() {
  const current =
    document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.theme = document.documentElement.dataset.theme = current === "dark" ? "light" : "dark";
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
fill(
  document.getElementById("views"),
  TABS.map((tab) => tab.link),
);
document.getElementById("help").addEventListener("click", showHelp);
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("keydown", handleKey);
addEventListener("hashchange", showRoute);
addEventListener("saved", showCounts);
addEventListener("unhandledrejection", (event) => toast(event.reason.message, true));
showRoute();
