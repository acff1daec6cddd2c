// Addresses look like #/sessions?q=lint, so that every state can be reloaded and gone back to.
import { withQuery } from "./api.js";

export const address = (view, parameters) => withQuery(`#/${view}`, parameters);
export const memoryAddress = (id) => address("queue", { id });
export const messageAddress = (row) => address("session", { id: row.session_id, message: row.message_id });

export function currentRoute() {
  const [view, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Notes a change within a view in the address, without showing the view anew. */
export const noteInAddress = (view, parameters) => history.replaceState(null, "", address(view, parameters));

export const showAgain = () => dispatchEvent(new HashChangeEvent("hashchange"));
