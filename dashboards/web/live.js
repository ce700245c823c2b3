// Keeps a part of a page up to date.
import { fill, h, problem } from "./dom.js";
import { patch } from "./patch.js";

const REFRESH_MS = 5000;

/**
 * Elements that `draw` fills now, and again for as long as they are on the page. `draw` gets a
 * function that makes a change, unless one is under way, and then draws again.
 */
export async function live(draw) {
  const [body, trouble] = [h("div"), h("div")];
  let latest = 0;
  let changing = false;
  async function refresh() {
    const turn = ++latest;
    const content = await draw(act);
    if (turn === latest) patch(body, content);
  }
  async function act(change) {
    if (changing) return;
    changing = true;
    fill(trouble, await change().then(refresh).catch((error) => problem(error.message)));
    changing = false;
  }
  async function tick() {
    if (!body.isConnected) return;
    // The banner of connection.js tells of an outage.
    if (!document.hidden) await refresh().catch(() => {});
    setTimeout(tick, REFRESH_MS);
  }
  await refresh();
  setTimeout(tick, REFRESH_MS);
  return [trouble, body];
}
