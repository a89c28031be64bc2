// The answer: what failed, why, and what to try.

import { el, painted } from "./dom.js";
import { capitalised, countText, durationText, frameText, size, sizeText } from "./format.js";
import { isLowerBound, momentName } from "./moments.js";
import { stackList } from "./stack.js";
import { ledgerBand, trackTitle } from "./tracks.js";

/**
 * @param {string} label
 * @param {(import("./dom.js").Child | import("./dom.js").Child[])[]} content
 */
function entry(label, ...content) {
  return [el("dt", {}, label), el("dd", {}, ...content)];
}

/** @param {PageData} data */
function culpritEntries(data) {
  const { culprit, report } = data;
  if (!culprit) return [];
  const process = report.processes[data.processes.findIndex(({ leads }) => leads)];
  const request = report.at === "failure" ? report.failure : null;
  const call = request ? culprit.operation || request.api : process?.error?.api;
  const device = process?.error?.device ?? null;
  const asked = request?.memory === "pinned" ? "Asked to pin" : "Asked for";
  return entry(
    request ? asked : "First seen in",
    el(
      "p",
      { id: "request" },
      request && el("b", {}, request.bytes === null ? "an unknown amount" : size(request.bytes)),
      culprit.shape && el("code", {}, culprit.shape),
      call && el("code", {}, call),
      !request && device !== null && el("span", {}, `on GPU ${device}`),
      process?.phase && el("span", {}, `during ${process.phase}`),
    ),
    culprit.frames.map((frame, index) =>
      el(
        "p",
        { class: "site" },
        el("span", {}, el("span", { class: "faint" }, index ? "from " : "at "), frameText(frame)),
        frame.source && el("code", {}, frame.source),
      ),
    ),
    el("details", {}, el("summary", {}, "The whole stack"), stackList(data, culprit.stack)),
  );
}

/**
 * Sets off what is meant to be typed: `quoted commands`, and settings such as NAME=value.
 * @param {"p" | "li"} tag
 * @param {string} text
 */
function sentence(tag, text) {
  const parts = text.split(/(`[^`]+`|\b\w+=[\w:,.=]*\w)/).map((part, index) => {
    return index % 2 ? el("code", {}, part.replaceAll("`", "")) : part;
  });
  return el(tag, { class: "sentence" }, parts);
}

/**
 * @param {Finding} finding
 * @param {number} index
 */
function findingEntries({ summary, evidence, advice, will_not_help = [] }, index) {
  /** @param {string} text */
  const paragraph = (text) => sentence("p", text);
  const steps = advice.map((text) => sentence("li", text));
  const remedies = [
    ...(steps.length ? entry("Try", el("ol", {}, steps)) : []),
    ...(will_not_help.length ? entry("Won't help", will_not_help.map(paragraph)) : []),
  ];
  const reasons = evidence.map(paragraph);
  if (index === 0)
    return [...entry("Why", el("p", {}, el("b", {}, summary)), reasons), ...remedies];
  const folded = [el("summary", {}, summary), ...reasons, el("dl", {}, remedies)];
  return entry("Also", el("details", { class: "finding" }, folded));
}

/**
 * @param {PageData} data
 * @param {Track} track
 */
function peakEntry({ report, processes }, track) {
  if (track.peak === null) return [];
  const { pid } = report.processes[processes.indexOf(track.process)];
  const card = report.headroom?.find(
    (row) => row.pid === pid && row.device === track.data?.ordinal,
  );
  const room = card?.headroom ?? null;
  return entry(
    "Peak",
    el(
      "p",
      { id: "peak" },
      el("b", {}, size(track.inUse[track.peak])),
      ` in use on ${trackTitle(track)}, ${durationText(track.time[track.peak])} into the run`,
      room === null ? "." : [", with ", el("b", {}, size(room)), " of headroom."],
    ),
  );
}

/** @param {PageData} data */
function endingEntries(data) {
  const odd = data.processes.filter((_, index) => data.report.processes[index].exit_status !== 0);
  if (!odd.length || data.report.at !== "end") return [];
  const lines = odd
    .slice(0, 4)
    .map(({ label, ending }) => el("p", {}, `Process ${label} ${ending}.`));
  return entry("Ending", lines, odd.length > 4 && `And ${odd.length - 4} more, listed below.`);
}

/**
 * @param {PageData} data
 * @param {Track} track
 */
function ledgerCard(data, track) {
  if (!track.data) return null;
  const { data: own, opening: point } = track;
  const main = ledgerBand(own, own.hasPool ? "tensors" : "libraries");
  const beside = own.hasPool ? [ledgerBand(own, "libraries")] : [];
  const lines = [main, ...beside, ...track.overhead, ...track.figures, ...track.curves].filter(
    (band) => band.bytes[point] || band === main || band.label === "free",
  );
  const whole = Math.max(track.limit ?? 0, track.top[point]);
  const parts = [main, ...beside, ...track.overhead].map(({ paint, bytes }) => {
    const part = painted(paint, "part");
    part.style.width = `${(100 * (bytes[point] ?? 0)) / (whole || 1)}%`;
    return part;
  });
  const rows = lines.map(({ label, note, paint, bytes }) =>
    el(
      "tr",
      {},
      el("td", {}, painted(paint)),
      el("th", { scope: "row" }, el("span", {}, label), el("small", {}, note)),
      el("td", { class: "figure" }, size(bytes[point])),
    ),
  );
  const moment = momentName(data, track, point) || durationText(track.time[point]);
  const card = [own.card, own.capacity && sizeText(own.capacity)].filter(Boolean).join(", ");
  return el(
    "aside",
    { id: "ledger" },
    el("h2", {}, `${trackTitle(track)} at ${moment}`),
    el("p", { class: "faint" }, card, isLowerBound(data, track, point) && " (lower bounds)"),
    track.limit !== null && el("div", { class: "gauge" }, parts),
    el("table", { class: "totals" }, rows),
  );
}

/**
 * @param {PageData} data
 * @param {Track | undefined} lead
 */
export function verdictSection(data, lead) {
  const { findings, failures, notes } = data.report;
  const recorded = failures.length ? countText(failures.length, "failure") : "no failure";
  const failed = data.processes.filter((process) => process.failed).length;
  const context = [
    data.processes.length > 1 && data.title && lead?.process.label,
    data.processes.length > 1 && failed && `${failed} of ${data.processes.length} processes failed`,
    data.title && failures.length > 1 && `${recorded} in all`,
  ].filter(Boolean);
  const caveats = notes.map((text) => el("p", {}, text));
  return el(
    "section",
    { id: "verdict", class: data.title ? "panel failed" : "panel" },
    el(
      "div",
      {},
      el("h1", {}, capitalised(data.title ?? `${recorded} recorded`)),
      context.length > 0 && el("p", { class: "faint" }, capitalised(context.join(" · "))),
      el(
        "dl",
        {},
        culpritEntries(data),
        !data.title && lead && peakEntry(data, lead),
        endingEntries(data),
        findings.flatMap(findingEntries),
        caveats.length > 0 && entry("Note", caveats),
      ),
    ),
    lead && ledgerCard(data, lead),
  );
}
