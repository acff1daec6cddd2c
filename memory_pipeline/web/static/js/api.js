// Talks to the server. The token travels in a header: a cookie would also go to every other port on this machine.

export function withQuery(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== false);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

async function request(path, options, token = localStorage.getItem("token")) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The review server has stopped. Start it again with `memory-pipeline review`.");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const get = (path, parameters) => request(withQuery(path, parameters), {});

/** Trades the key in the page's address for the token. A spent key leaves any earlier token in place. */
export async function unlock(key) {
  const answer = await request("token", { method: "POST" }, key).catch(() => null);
  if (answer) localStorage.setItem("token", answer.token);
}

let lastChange = Promise.resolve();
let unsaved = 0;

/** Sends a change after all earlier ones, so that the page need not wait between keys. */
export function post(path, body) {
  unsaved += 1;
  const change = lastChange.then(() => request(path, { method: "POST", body: JSON.stringify(body) }));
  lastChange = change
    .catch(() => {})
    .then(() => {
      unsaved -= 1;
      if (!unsaved) dispatchEvent(new Event("saved"));
    });
  return change;
}

export const changesSaved = () => lastChange;

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
