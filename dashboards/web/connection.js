// Watches whether the server answers, and says so on every page for as long as it does not.
import { NO_ANSWER } from "./api.js";
import { fill } from "./dom.js";

const BEAT_MS = 3000;
const PATIENCE_MS = 4000;

/** Calls `onAnswer` after each beat that the server has answered. */
export function watchConnection(onAnswer) {
  const banner = document.querySelector("#outage");
  let lastAnswer = new Date();
  async function beat() {
    // This call reads the database, which may be stuck in a server that still accepts connections.
    const answered = await fetch("/api/ListCampaigns", {
      method: "POST", body: "{}", signal: AbortSignal.timeout(PATIENCE_MS),
    }).then(({ status }) => status < 500, () => false);
    if (answered) lastAnswer = new Date();
    banner.hidden = answered;
    fill(banner, !answered &&
      `Since ${lastAnswer.toLocaleTimeString()} ${NO_ANSWER} This page may be out of date, and keeps trying.`);
    if (answered) onAnswer();
    setTimeout(beat, BEAT_MS);
  }
  setTimeout(beat, BEAT_MS);
}
