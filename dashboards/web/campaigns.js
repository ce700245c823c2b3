// The list of campaigns, the form that creates one, and what the page of one shares with them.
import { call } from "./api.js";
import {
  ago, code, count, emptyState, fill, h, muted, navigate, problem, row, section, setTitle,
  statusBadge, table,
} from "./dom.js";
import { denied } from "./session.js";

const REFRESH_MS = 5000;

export const campaignName = ({ id, settings }) => settings.name || `Campaign ${id}`;
export const working = ({ workers }) => workers.filter(({ state }) => state === "working").length;

/** An element that `draw` fills now, and again for as long as it is on the page. */
export async function live(draw) {
  const [body, trouble] = [h("div"), h("div")];
  const refresh = async () => {
    const content = await draw(act);
    const focused = body.contains(document.activeElement) && document.activeElement.id;
    fill(body, content);
    fill(trouble);
    if (focused) document.getElementById(focused)?.focus();
  };
  const act = (change) => change.then(refresh).catch((error) => fill(trouble, problem(error.message)));
  await refresh();
  const timer = setInterval(() => {
    if (!body.isConnected) clearInterval(timer);
    else if (!document.hidden) act(Promise.resolve());
  }, REFRESH_MS);
  return [trouble, body];
}

/** The buttons that change its state. `act` takes the call, and draws the page again. */
export function steering(campaign, act) {
  const { id, state, settings } = campaign;
  if (state === "finished" || settings.reserved) return null;
  const refusal = denied("UpdateCampaign");
  const button = (role, label, next, sure = () => true) => h("button", {
    id: `${role}-${id}`, type: "button", disabled: Boolean(refusal), title: refusal,
    onclick: () => sure() && act(call("UpdateCampaign", { id, state: next })),
  }, label);
  return h("span", { class: "steer" },
    state === "paused" ? button("toggle", "Resume", "running") : button("toggle", "Pause", "paused"),
    button("finish", "Finish", "finished", () => confirm(`End ${campaignName(campaign)} for good?`)));
}

function list(campaigns, act) {
  if (campaigns.length === 0) {
    return emptyState("No campaigns yet", h("p", {}, "Create one below, then start a worker:"),
      h("pre", {}, "opdiff work --server ADDRESS"));
  }
  const headings = ["Campaign", "State", "Started", "Workers", "Cases", "Findings", "Backends", "Operators"];
  return table("plain campaigns", [...headings, h("span", { class: "unseen" }, "Actions")],
    campaigns.map((campaign) => row(
      h("a", { id: `campaign-${campaign.id}`, href: `/campaign/${campaign.id}` }, campaignName(campaign)),
      statusBadge(campaign.state), ago(campaign.started), count(working(campaign)),
      count(campaign.counters.cases), count(campaign.findings),
      campaign.settings.backends.join(", ") || muted("any"),
      campaign.settings.ops.join(", ") || muted("all"), steering(campaign, act))));
}

function createForm() {
  const field = (name, label, attributes) => h("div", { class: "field" },
    h("label", { for: name }, label), h("input", { id: name, name, autocomplete: "off", ...attributes }));
  const outcome = h("div", { class: "outcome" });
  async function create(data) {
    const names = (key) => data.get(key).split(/[\s,]+/).filter(Boolean);
    const { id } = await call("CreateCampaign", { settings: {
      name: data.get("name").trim(),
      backends: names("backends"),
      ops: names("ops"),
      maxNodes: Number(data.get("nodes")),
      maxSeconds: Math.ceil(3600 * Number(data.get("hours"))),
      seed: crypto.getRandomValues(new Uint32Array(1))[0],
    } });
    navigate(`/campaign/${id}`);
  }
  function onsubmit(event) {
    event.preventDefault();
    create(new FormData(event.target)).catch((error) => fill(outcome, problem(error.message)));
  }
  const refusal = denied("CreateCampaign");
  return section("New campaign",
    h("form", { class: "create", onsubmit },
      field("name", "Name", {}),
      field("backends", "Backends", { placeholder: "all that a worker has" }),
      field("ops", "Operators or families", { placeholder: "all" }),
      field("nodes", "Nodes in a graph", { type: "number", value: 5, min: 1, max: 1000, required: true }),
      field("hours", "Hours", { type: "number", min: 0, step: "any", placeholder: "no end" }),
      h("button", { class: "primary", disabled: Boolean(refusal) }, "Create")),
    outcome,
    h("p", { class: "muted" }, refusal ?? ["It runs on each ", code("opdiff work"), " that has one of its backends."]));
}

export async function campaignsPage() {
  const campaigns = await live(async (act) =>
    list((await call("ListCampaigns", { finished: 50 })).campaigns, act));
  setTitle("Campaigns");
  return { content: [h("h1", { class: "unseen" }, "Campaigns"), h("section", {}, campaigns), createForm()] };
}
