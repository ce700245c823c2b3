// One campaign: its progress over time, its workers and its findings.
import { call, campaignId } from "./api.js";
import { campaignName, steering, working } from "./campaigns.js";
import { chart } from "./chart.js";
import {
  ago, code, count, duration, findingLink, h, keyedRow, listUrl, muted, plural, section, setTitle,
  statusBadge, table, verdictBadge,
} from "./dom.js";
import { live } from "./live.js";
import { command } from "./session.js";

const SHOWN_FINDINGS = 25;
// A rate over fewer samples jumps with the workers' batches.
const SMOOTHING = 5;

/** `measure` of the gains over the few samples before each. It is `idle` while no worker reported. */
function rates(samples, idleAtEnd, idle, measure) {
  let resumed = 0;
  const points = samples.slice(1).flatMap((sample, i) => {
    if (sample.afterGap) {
      resumed = i + 1;
      return [[samples[i].timeMs, idle], [sample.timeMs, idle]];
    }
    const before = samples[Math.max(resumed, i + 1 - SMOOTHING)];
    const gain = (name) => sample.counters[name] - before.counters[name];
    return [[sample.timeMs, measure(gain, (sample.timeMs - before.timeMs) / 1000)]];
  });
  const ending = idleAtEnd && points.length > 0 ? [samples.at(-1).timeMs, idleAtEnd] : [];
  return [...points, ...ending.map((time) => [time, idle])];
}

function charts({ campaign, samples, silentUntilMs }) {
  const idleAtEnd = campaign.state === "finished" ? samples.at(-1).timeMs : silentUntilMs;
  const totals = (value) => [...samples, { ...samples.at(-1), timeMs: idleAtEnd }]
    .filter(({ timeMs }) => timeMs).map((sample) => [sample.timeMs, value(sample)]);
  const decisive = (gain) =>
    gain("outputElements") > 0 ? gain("decisiveElements") / gain("outputElements") : null;
  return h("div", { class: "charts" },
    chart("Cases per second", rates(samples, idleAtEnd, 0, (gain, seconds) => gain("cases") / seconds)),
    chart("Coverage", totals(({ counters }) => counters.coverage)),
    chart("Decisive share", rates(samples, idleAtEnd, null, decisive), { share: true }),
    chart("Findings", totals(({ findings }) => findings)));
}

function workers({ id, state, workers: all }) {
  if (all.length === 0 && state === "finished") return h("p", { class: "muted" }, "None in the last day.");
  if (all.length === 0) {
    return h("p", {}, "None yet. Start one with ", code(command("work", `--campaign ${id}`)), ".");
  }
  const backend = ({ name, version, error }) =>
    h("div", {}, name, " ", muted(version), error && h("span", { class: "down" }, ` down: ${error}`));
  return table("plain workers", ["Worker", "State", "Last contact", "Slices", "Cases", "Backends"],
    all.map((worker) => keyedRow(worker.name, worker.name, statusBadge(worker.state), ago(worker.lastContact),
      count(worker.slices), count(worker.cases), worker.backends.map(backend))));
}

function findings({ findings: newest, total }, { id, findingIds, newFindingIds }) {
  const list = (text) => h("a", { href: listUrl({ campaign: id }) }, text);
  const others = findingIds.length - total;
  return [
    total > 0 && table("plain", ["Finding", "Verdict", "Status", "First seen"], newest.map((finding) =>
      keyedRow(finding.id,
        [findingLink(finding.id, finding.title),
          !newFindingIds.includes(finding.id) && muted(" · known before")],
        verdictBadge(finding.verdict), statusBadge(finding.status), ago(finding.firstSeen)))),
    h("p", { class: "muted" },
      total > newest.length && `These are the newest ${newest.length}. `,
      total > 0 ? list(`List all ${count(total)}`) : "None so far", ".",
      others > 0 && [" It has also met ", list(`${count(others)} declared limits or disputed readings`), "."]),
  ];
}

function facts(campaign) {
  const { settings: { backends, ops, maxNodes, maxCases, maxSeconds }, counters } = campaign;
  return [
    maxCases > 0 ? `${count(counters.cases)} of ${plural(maxCases, "case")}` : plural(counters.cases, "case"),
    `${duration(campaign.seconds)} ${maxSeconds > 0 ? `of ${duration(maxSeconds)}` : "with no time limit"}`,
    plural(working(campaign), "worker"),
    backends.join(", "),
    ops.join(", "),
    `graphs of up to ${plural(maxNodes, "node")}`,
    `corpus of ${count(campaign.corpusEntries)}`,
    campaign.team && `by ${campaign.team}`,
  ].map((fact) => fact && h("span", {}, fact));
}

export async function campaignPage(text) {
  const id = campaignId(text);
  const content = await live(async (act) => {
    const [progress, hit] = await Promise.all([
      call("GetCampaign", { id, withSamples: true }),
      call("ListFindings", { campaignId: id, kind: "defect", sort: "first_seen", limit: SHOWN_FINDINGS }),
    ]);
    const { campaign } = progress;
    if (location.pathname === `/campaign/${id}`) setTitle(campaignName(campaign));
    return [
      h("h1", {}, campaignName(campaign)),
      h("div", { class: "meta" }, statusBadge(campaign.state),
        h("span", {}, "started ", ago(campaign.started)), facts(campaign), steering(campaign, act)),
      campaign.reason && h("p", { class: campaign.state === "finished" ? "muted" : "notice" },
        campaign.state === "finished" ? "Ended: " : "Waiting: ", campaign.reason, "."),
      charts(progress),
      section("Workers", workers(campaign)),
      section("Findings", findings(hit, campaign)),
    ];
  });
  return { content };
}
