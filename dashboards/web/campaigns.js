// The list of campaigns, the form that creates one, and what the page of one shares with them.
import { call } from "./api.js";
import {
  ago, code, count, emptyState, fill, h, keyedRow, muted, navigate, problem, section, setTitle,
  statusBadge, table,
} from "./dom.js";
import { draftOf } from "./draft.js";
import { live } from "./live.js";
import { command, denied, deniedSteering } from "./session.js";

const MOST_HOURS = 100000;

export const campaignName = ({ id, settings }) => settings.name || `Campaign ${id}`;
export const working = ({ workers }) => workers.filter(({ state }) => state === "working").length;

/** The buttons that change its state. `act` is that of `live`. */
export function steering(campaign, act) {
  const { id, state, settings } = campaign;
  if (state === "finished" || settings.reserved) return null;
  const refusal = deniedSteering(campaign);
  const button = (role, label, next, sure = () => true) => h("button", {
    id: `${role}-${id}`, type: "button", disabled: Boolean(refusal), title: refusal,
    onclick: () => sure() && act(() => call("UpdateCampaign", { id, state: next })),
  }, label);
  return h("span", { class: "steer" },
    state === "paused" ? button("toggle", "Resume", "running") : button("toggle", "Pause", "paused"),
    button("finish", "Finish", "finished", () => confirm(`End ${campaignName(campaign)} for good?`)));
}

function list(campaigns, act) {
  if (campaigns.length === 0) {
    return emptyState("No campaigns yet", h("p", {}, "Create one below, then start a worker:"),
      h("pre", {}, command("work")));
  }
  const headings = ["Campaign", "State", "Started", "Workers", "Cases", "Findings", "Backends", "Operators"];
  return table("plain campaigns", [...headings, h("span", { class: "unseen" }, "Actions")],
    campaigns.map((campaign) => keyedRow(campaign.id,
      [h("a", { href: `/campaign/${campaign.id}` }, campaignName(campaign)),
        campaign.reason && h("small", { class: "reason" }, campaign.reason)],
      statusBadge(campaign.state), ago(campaign.started), count(working(campaign)),
      count(campaign.counters.cases), count(campaign.findings),
      campaign.settings.backends.join(", ") || muted("any"),
      campaign.settings.ops.join(", ") || muted("all"), steering(campaign, act))));
}

function createForm() {
  const draft = draftOf("campaign");
  const field = (name, label, attributes) => h("div", { class: "field" }, h("label", { for: name }, label),
    h("input", { id: name, name, autocomplete: "off", ...attributes, value: draft.values[name] ?? attributes.value }));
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
    draft.forget(draft.values);
    navigate(`/campaign/${id}`);
  }
  function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    create(new FormData(event.target)).catch((error) => {
      fill(outcome, problem(error.message));
      button.disabled = false;
    });
  }
  const refusal = denied("CreateCampaign");
  const button = h("button", { class: "primary", disabled: Boolean(refusal) }, "Create");
  return section("New campaign",
    h("form", { class: "create", onsubmit, oninput: ({ target }) => draft.set(target.name, target.value) },
      field("name", "Name", {}),
      field("backends", "Backends", { placeholder: "all that a worker has" }),
      field("ops", "Operators or families", { placeholder: "all" }),
      field("nodes", "Nodes in a graph", { type: "number", value: 5, min: 1, max: 1000, required: true }),
      field("hours", "Hours", { type: "number", min: 0, max: MOST_HOURS, step: "any", placeholder: "no end" }),
      button),
    outcome,
    h("p", { class: "muted" }, refusal ?? ["It runs on each ", code(command("work")), " that has one of its backends."]));
}

export async function campaignsPage() {
  const campaigns = await live(async (act) =>
    list((await call("ListCampaigns", { finished: 50 })).campaigns, act));
  setTitle("Campaigns");
  return { content: [h("h1", { class: "unseen" }, "Campaigns"), h("section", {}, campaigns), createForm()] };
}
