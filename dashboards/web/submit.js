// Submits files. Their answers stay on the page until it is reloaded.
import { call, upload, verdictName } from "./api.js";
import {
  code, fill, findingLink, h, muted, plural, problem, row, section, setTitle, statusBadge, table,
  verdictBadge,
} from "./dom.js";
import { errorPlot, relative } from "./error_plot.js";
import { unpacked } from "./files.js";
import { command, denied } from "./session.js";

const BASES = { BASIS_BOUNDS: "the bounds", BASIS_ESTIMATE: "the estimate" };
const FIGURES = "Root-mean-square errors, relative to the true values: the backend's (error) " +
  "and that of legal implementations (rounding)";

const reports = h("div", { class: "reports", "aria-live": "polite" });
let queue = Promise.resolve();

const gibibytes = (bytes) => `${Math.ceil((10 * bytes) / 2 ** 30) / 10} GiB`;

/** "Judged by the estimate · error 2.5e-1 · rounding 6.6e-3", less what the judgement lacks. */
function figures({ basis, error, rounding }) {
  const parts = [
    BASES[basis] && `Judged by ${BASES[basis]}`,
    error !== undefined && `error ${relative(error)}`,
    rounding !== undefined && `rounding ${relative(rounding)}`,
  ].filter(Boolean);
  return parts.length > 0 && h("div", { class: "muted figures", title: FIGURES }, parts.join(" · "));
}

/** `created` holds the ids of the findings that its upload has made. */
function answer({ judgement, finding, firstNode }, created) {
  const isNew = created.has(finding?.id);
  const passed = verdictName(judgement.verdict) === "pass";
  const node = judgement.firstNode || firstNode;
  const rightAlone = judgement.nodes.length > 0 &&
    judgement.nodes.every(({ verdict }) => verdictName(verdict) === "pass");
  return [
    h("div", { class: "sentence" }, judgement.detail || (passed && "Within legal rounding")),
    figures(judgement),
    node && h("div", {}, rightAlone ? "The wrong subgraph starts at " : "First wrong at ", code(node)),
    finding && h("div", {},
      h("strong", {}, isNew ? "New finding: " : "Already filed: "),
      findingLink(finding.id, finding.title), " ", !isNew && statusBadge(finding.status)),
    judgement.nodes.length > 0 && errorPlot(judgement.nodes, node),
  ];
}

/** A pass on drawn data says nothing of the data on which someone has seen a divergence. */
function headline({ verdict }, drawn) {
  return verdictName(verdict) === "pass" && drawn.length > 0
    ? h("span", { class: "verdict doubt drawn" }, "pass on drawn data") : verdictBadge(verdict);
}

function caseRows({ name, error, unsupported, answers, notes, drawn }, created) {
  if (error) return row(name, "", verdictBadge(unsupported ? "unsupported" : "invalid"), error);
  return [
    answers.map((one, i) =>
      row(i ? "" : name, one.judgement.backend, headline(one.judgement, drawn), answer(one, created))),
    notes.map((note) => row("", "", muted("note"), muted(note))),
  ];
}

function report(path, cases, alone) {
  const created = new Set(cases.flatMap(({ answers = [] }) => answers)
    .filter(({ isNew }) => isNew).map(({ finding }) => finding.id));
  const drawn = [...new Set(cases.flatMap((one) => one.drawn))];
  return [
    !alone && h("h3", {}, code(path)),
    table("plain answers", ["Case", "Backend", "Verdict", "Answer"], cases.map((one) => caseRows(one, created))),
    drawn.length > 0 && h("p", { class: "muted" }, `No data came for ${drawn.join(", ")}, so it was drawn. `,
      "To judge your own, drop it with the model, as ", code(`${drawn[0]}.npy`), " or ",
      code("input_0.pb"), ", or run ", code(command("submit", "MODEL --input NAME=FILE.npy")), "."),
  ];
}

/** Shows how far the upload is, and then for how long the server has been at it. */
function progressIn(body) {
  const [bar, text] = [h("progress"), muted("Reading…")];
  fill(body, bar, " ", text);
  let clock;
  return (share) => {
    if (share < 1) {
      bar.value = share;
      fill(text, `Uploading, ${Math.floor(100 * share)}%`);
    } else if (!clock) {
      const start = Date.now();
      bar.removeAttribute("value");
      fill(text, "Judging…");
      clock = setInterval(() => body.contains(text)
        ? fill(text, `Judging, for ${Math.round((Date.now() - start) / 1000)} s`)
        : clearInterval(clock), 1000);
    }
  };
}

async function judge(given, body) {
  if (denied("Submit")) throw new Error(denied("Submit"));
  const onProgress = progressIn(body);
  const { maxUploadBytes, maxUploadFiles } = await call("GetLimits");
  const files = await unpacked(given, (sizes) => {
    const bytes = sizes.reduce((sum, size) => sum + size, 0);
    if (sizes.length === 0) throw new Error("found no files in it");
    if (bytes <= maxUploadBytes && sizes.length <= maxUploadFiles) return;
    throw new Error(`found ${plural(sizes.length, "file")} of ${gibibytes(bytes)}; the dashboard ` +
      `takes ${maxUploadFiles} files of ${gibibytes(maxUploadBytes)} at most. Run \`${command("submit", "PATH")}\`.`);
  });
  const { cases, unread } = await upload(files, onProgress);
  const tests = [...Map.groupBy(cases, ({ path }) => path)];
  return [
    unread.map(({ path, error }) => problem(`${path}: ${error}`)),
    tests.map(([path, some]) => report(path, some, tests.length + unread.length === 1)),
  ];
}

/** Takes what files.js gives for one drop. Its files go together, after those of earlier drops. */
export function submitFiles(pending) {
  const [title, body] = [code(""), h("div", {}, muted("Waiting…"))];
  reports.prepend(section(title, body));
  const named = Promise.resolve(pending).then((files) => {
    const names = [...new Set(files.map(({ path }) => path.split("/")[0]))];
    fill(title, names.slice(0, 4).join(", "), names.length > 4 && ` and ${names.length - 4} more`);
    return files;
  });
  queue = queue.then(async () => fill(body,
    await named.then((files) => judge(files, body)).catch((error) => problem(error.message))));
}

export async function submitPage() {
  const { maxUploadBytes } = await call("GetLimits");
  const refusal = denied("Submit");
  const chooser = h("input", {
    type: "file", multiple: true, class: "unseen", disabled: !!refusal,
    onchange() {
      submitFiles([...chooser.files].map((blob) => ({ path: blob.name, blob })));
      chooser.value = "";
    },
  });
  setTitle("Submit");
  const content = [
    h("div", { class: "dropzone" },
      h("h1", {}, "Is it rounding, known or new?"),
      h("p", {}, "Drop a model with its tensors, a folder or a zip on any page. It runs on this " +
        "server's backends, and each failure is shrunk and filed."),
      h("label", { class: "button primary", "aria-disabled": refusal && "true" },
        "Choose files", chooser),
      refusal && h("p", {}, `You cannot submit files: ${refusal}.`),
      h("p", { class: "muted" }, "An ONNX model, binary or text, or an opdiff, ONNX Runtime Web, " +
        `TFLite, TOSA or CANN test. Up to ${gibibytes(maxUploadBytes)}. From a terminal: `,
      code(command("submit", "PATH")))),
    reports,
  ];
  return { content };
}
