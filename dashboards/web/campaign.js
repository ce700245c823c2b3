// One campaign: its progress over time, its workers and its findings.
import { call } from "./api.js";
import { campaignName, live, steering, working } from "./campaigns.js";
import { chart } from "./chart.js";
import {
  ago, code, count, findingLink, h, muted, plural, row, section, setTitle, statusBadge, table,
  verdictBadge,
} from "./dom.js";

const SHOWN_FINDINGS = 25;
// A rate over fewer samples jumps with the workers' batches.
const SMOOTHING = 5;

function charts(samples) {
  const gains = samples.slice(1).map((sample, i) => {
    const before = samples[Math.max(0, i + 1 - SMOOTHING)];
    const gain = (name) => sample.counters[name] - before.counters[name];
    return { time: sample.timeMs, seconds: (sample.timeMs - before.timeMs) / 1000, gain };
  });
  return h("div", { class: "charts" },
    chart("Cases per second", gains.map(({ time, seconds, gain }) => [time, gain("cases") / seconds])),
    chart("Coverage", samples.map(({ timeMs, counters }) => [timeMs, counters.coverage])),
    chart("Decisive share", gains.filter(({ gain }) => gain("outputElements") > 0)
      .map(({ time, gain }) => [time, gain("decisiveElements") / gain("outputElements")]), { share: true }),
    chart("Findings", samples.map(({ timeMs, findings }) => [timeMs, findings])));
}

function workers({ id, state, workers: all }) {
  if (all.length === 0 && state === "finished") return h("p", { class: "muted" }, "None in the last day.");
  if (all.length === 0) {
    return h("p", {}, "None yet. Start one with ", code(`opdiff work --server ADDRESS --campaign ${id}`), ".");
  }
  const backend = ({ name, version, error }) =>
    h("div", {}, name, " ", muted(version), error && h("span", { class: "down" }, ` down: ${error}`));
  return table("plain workers", ["Worker", "State", "Last contact", "Slices", "Cases", "Backends"],
    all.map((worker) => row(worker.name, statusBadge(worker.state), ago(worker.lastContact),
      count(worker.slices), count(worker.cases), worker.backends.map(backend))));
}

function findings({ findings: newest, total }, { newFindingIds }) {
  if (total === 0) return h("p", { class: "muted" }, "None so far.");
  return [
    table("plain", ["Finding", "Verdict", "Status", "First seen"], newest.map((finding) => row(
      [findingLink(finding.id, finding.title),
        !newFindingIds.includes(finding.id) && muted(" · known before")],
      verdictBadge(finding.verdict), statusBadge(finding.status), ago(finding.firstSeen)))),
    total > newest.length && h("p", { class: "muted" }, `The newest of ${count(total)}.`),
  ];
}

export async function campaignPage(id) {
  const content = await live(async (act) => {
    const [{ campaign, samples }, hit] = await Promise.all([
      call("GetCampaign", { id, withSamples: true }),
      call("ListFindings", { campaignId: id, sort: "first_seen", limit: SHOWN_FINDINGS }),
    ]);
    const { settings, counters } = campaign;
    if (location.pathname === `/campaign/${id}`) setTitle(campaignName(campaign));
    return [
      h("h1", {}, campaignName(campaign)),
      h("div", { class: "meta" }, statusBadge(campaign.state),
        h("span", {}, "started ", ago(campaign.started)),
        [
          plural(counters.cases, "case"),
          plural(working(campaign), "worker"),
          settings.backends.join(", "),
          settings.ops.join(", "),
          `graphs of up to ${plural(settings.maxNodes, "node")}`,
          `corpus of ${count(campaign.corpusEntries)}`,
        ].map((fact) => fact && h("span", {}, fact)),
        steering(campaign, act)),
      charts(samples),
      section("Workers", workers(campaign)),
      section("Findings", findings(hit, campaign)),
    ];
  });
  return { content };
}
