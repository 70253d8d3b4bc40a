// The export button. It saves what the current view shows, as `toolspan export --html` does.

import { getExport } from "./api.js";
import { byId, h } from "./dom.js";
import { currentRoute, parameter } from "./route.js";
import { traceScope } from "./run.js";
import { snapshot } from "./snapshot.js";
import { listQuery } from "./toolbar.js";

/** @type {() => [string, URLSearchParams | Record<string, string>]} */
function chosen() {
  const { view } = currentRoute();
  const query = listQuery();
  query.delete("sort");
  if (view === "trace") return ["this run or trace", { of: parameter("of"), scope: traceScope() }];
  if (view === "session" && parameter("id"))
    return ["this session, with its servers' calls", { session: parameter("id") }];
  if (view === "session") return ["this session", { of: parameter("of"), scope: "session" }];
  if (view === "server") return ["this server's calls", { whole_server: parameter("name") }];
  return view === "calls" && query.size ? ["the calls that match", query] : ["all calls", {}];
}

export function setUpExport() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("export-dialog"));
  const save = /** @type {HTMLButtonElement} */ (byId("export-save"));
  const withContent = /** @type {HTMLInputElement} */ (byId("export-content"));
  const state = byId("export-state");
  byId("export").hidden = snapshot !== null;
  byId("export").onclick = () => {
    byId("export-what").textContent = chosen()[0];
    state.textContent = "";
    withContent.checked = false;
    dialog.showModal();
  };
  byId("export-cancel").onclick = () => dialog.close();
  save.onclick = async () => {
    const query = new URLSearchParams(chosen()[1]);
    query.set("with_content", String(withContent.checked));
    state.textContent = "Writing…";
    save.disabled = true;
    try {
      const href = URL.createObjectURL(await getExport(query));
      h("a", { href, download: "toolspan.html" }).click();
      URL.revokeObjectURL(href);
      dialog.close();
    } catch (error) {
      state.textContent = `The export failed: ${error instanceof Error ? error.message : error}.`;
    }
    save.disabled = false;
  };
}
