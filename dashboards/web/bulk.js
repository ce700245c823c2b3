// Selects rows of the list, and gives all their findings a status or a severity.
import { SEVERITIES, STATUSES, call } from "./api.js";
import { fill, h, plural, problem, words } from "./dom.js";
import { draftOf } from "./draft.js";
import { denied } from "./session.js";

/** The ids that rows stand for: in a grouped list, all of each group that `filter` selects. */
async function idsOf(rows, { filter, grouped }) {
  const members = await Promise.all(rows.map(async (row) => grouped && row.groupSize > 1
    ? (await call("ListFindings", { ...filter, group: row.id })).findings
    : [row]));
  return members.flat().map(({ id }) => id);
}

/** Throws if a row no longer has the status that it shows, and then takes the new one as seen. */
async function checkStatuses(rows) {
  const present = await Promise.all(rows.map(async ({ id }) =>
    (await call("ListFindings", { group: id })).findings.find((one) => one.id === id)));
  const changed = present.filter(({ status }, i) => status !== rows[i].status);
  rows.forEach((row, i) => (row.status = present[i].status));
  if (changed.length === 0) return;
  const news = changed.map(({ id, status }) => `${id} has become '${status}'`).join(", ");
  throw new Error(`Not changed: ${news} in the meantime. Apply again to replace that.`);
}

/** The checkboxes of one page of the list, and their form. `refresh` draws the list anew. */
export function bulkControls(list, refresh) {
  const refusal = denied("UpdateFindings");
  const draft = draftOf(`list ${location.search}`);
  const checkbox = (label, onchange) => h("input", {
    type: "checkbox", "aria-label": label, disabled: !!refusal, title: refusal, onchange,
  });
  const boxes = list.findings.map(({ id }) => checkbox(`Select ${id}`, () => show(false)));
  const all = checkbox("Select this page", () => {
    for (const box of boxes) box.checked = all.checked;
    show(false);
  });
  const chosen = () => list.findings.filter((_, i) => boxes[i].checked);
  const choice = (label, values) => h("select", { "aria-label": label, onchange: showExtras },
    h("option", { value: "" }, label), values.map((value) => h("option", { value }, words(value))));
  const text = (label, attributes) =>
    h("input", { "aria-label": label, placeholder: label, autocomplete: "off", ...attributes });
  const status = choice("Set status", STATUSES);
  const severity = choice("Set severity", [...SEVERITIES, "auto"]);
  const link = text("Upstream link", { type: "url" });
  const original = text("Duplicate of", { required: true });
  const note = text("Note", { value: draft.values.note, oninput: () => draft.set("note", note.value) });
  const selected = h("strong");
  const outcome = h("span");
  const everyPage = h("button", { type: "button", onclick: () => show(true) }, "Select all pages");
  const apply = h("button", { class: "primary" }, "Apply");
  let everything = false;

  function showExtras() {
    link.disabled = link.hidden = status.value !== "known";
    original.disabled = original.hidden = status.value !== "duplicate";
  }

  function show(allPages) {
    everything = allPages;
    const rows = chosen();
    draft.set("ids", rows.map(({ id }) => id));
    all.checked = rows.length === boxes.length;
    all.indeterminate = rows.length > 0 && !all.checked;
    everyPage.hidden = everything || !all.checked || list.total <= rows.length;
    const groups = list.grouped && (everything || rows.some((row) => row.groupSize > 1));
    fill(selected, plural(everything ? list.total : rows.length, "row"), " selected",
      groups && ", with their groups");
    // The form joins the page only now, so that its controls are no stops for the keyboard.
    fill(form, rows.length > 0 &&
      [selected, everyPage, status, link, original, severity, note, apply, outcome]);
    form.hidden = rows.length === 0;
  }

  async function submit(event) {
    event.preventDefault();
    const value = (input) => input.disabled ? "" : input.value.trim();
    const change = {
      status: status.value, severity: severity.value, note: value(note),
      upstreamLink: value(link), duplicateOf: value(original),
    };
    apply.disabled = true;
    try {
      if (change.status) await checkStatuses(chosen());
      const which = everything ? { filter: list.filter } : { ids: await idsOf(chosen(), list) };
      const { findings } = await call("UpdateFindings", { ...which, change });
      draft.forget(draft.values);
      await refresh(`Changed ${plural(findings.length, "finding")}.`);
    } catch (error) {
      fill(outcome, problem(error.message));
    }
    apply.disabled = false;
  }

  const form = h("form", { class: "bulk", hidden: true, onsubmit: submit });
  list.findings.forEach(({ id }, i) => (boxes[i].checked = !!draft.values.ids?.includes(id)));
  if (chosen().length > 0) show(false);
  showExtras();
  return { all, boxes, form };
}
