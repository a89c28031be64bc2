// The table of what was live, to sort and search.

import { button, el, fill, panel, printable } from "./dom.js";
import { countText, durationText, hexText, secondsText, size, sizeText } from "./format.js";
import { blocksAt, nounFor, totalBytes } from "./moments.js";
import { stackList } from "./stack.js";

const FIRST_ROWS = 12;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @typedef {{title: string, text: (kind: Kind) => string}} TextColumn */

/**
 * @param {PageData} data
 * @returns {TextColumn[]}
 */
function textColumns(data) {
  return [
    { title: "Shape", text: (kind) => kind.shape },
    { title: "Name", text: (kind) => kind.name ?? "" },
    { title: "Role", text: (kind) => data.roles[kind.role].label.replace("unknown", "") },
    { title: "Made by", text: (kind) => (kind.library ?? "") + (kind.managed ? " (managed)" : "") },
    { title: "Source line", text: (kind) => data.lines[kind.line].label },
  ];
}

/**
 * So that `[3,4096]` and `[3, 4096]` are the same.
 * @param {string} text
 */
function searchable(text) {
  return printable(text).toLowerCase().replace(/,\s+/g, ",");
}

/**
 * Those that have every word somewhere in their row, or in their address.
 * @param {Block[]} blocks
 * @param {TextColumn[]} columns
 * @param {string} query
 */
function matching(blocks, columns, query) {
  const words = searchable(query.replace(/\s+/g, " ")).split(" ").filter(Boolean);
  if (!words.length) return blocks;
  /** @type {Map<Kind, string>} */
  const texts = new Map();
  return blocks.filter(({ kind, address }) => {
    const text = texts.get(kind) ?? searchable(columns.map((c) => c.text(kind)).join(" "));
    texts.set(kind, text);
    return words.every(
      (word) => text.includes(word) || (word.startsWith("0x") && hexText(address).startsWith(word)),
    );
  });
}

/**
 * @param {PageData} data
 * @param {Block} block
 * @param {TextColumn[]} columns
 * @param {number} now
 */
function blockRow(data, block, columns, now) {
  const toggle = button(
    { class: "disclose", "aria-expanded": false, "aria-label": "Stack" },
    () => {
      const opens = toggle.ariaExpanded !== "true";
      toggle.ariaExpanded = String(opens);
      if (!opens) return row.nextElementSibling?.remove();
      const where = block.address ? ` at ${hexText(block.address)}` : "";
      const facts = `${countText(block.bytes, "byte")}${where}, made at ${secondsText(block.time)} s.`;
      const cell = el(
        "td",
        { colspan: columns.length + 3 },
        facts,
        stackList(data, block.kind.stack),
      );
      row.after(el("tr", { class: "more" }, cell));
    },
  );
  const row = el(
    "tr",
    { "data-address": hexText(block.address) },
    el("td", {}, toggle),
    el("td", { class: "figure" }, size(block.bytes)),
    columns.map(({ title, text }) => el("td", { "data-column": title }, text(block.kind))),
    el("td", { class: "figure" }, durationText(now - block.time)),
  );
  return row;
}

/** @param {import("./view.js").View} view */
export function tensorsSection(view) {
  const { data } = view;
  const columns = textColumns(data);
  /** @type {TextColumn[]} */
  let filled = [];
  const hint = "Search by name, shape, role or line";
  const search = el("input", { type: "search", placeholder: `${hint}  ( / )`, "aria-label": hint });
  const summary = el("span", { id: "matches", role: "status" });
  const filter = el("span");
  const reuse = el(
    "p",
    { class: "faint" },
    "PyTorch reuses pinned buffers unseen: each row says what one was first pinned for.",
  );
  const body = el("tbody");
  const more = button({}, () => show(rows * 8), "Show more");
  let rows = FIRST_ROWS;
  /** @type {Block[]} */
  let live = [];

  /** @type {{title: string, compare: (a: Block, b: Block) => number, descends?: boolean}[]} */
  const orders = [
    { title: "Size", compare: (a, b) => a.bytes - b.bytes, descends: true },
    ...columns.map(({ title, text }) => ({
      title,
      compare: (/** @type {Block} */ a, /** @type {Block} */ b) =>
        Number(!text(a.kind)) - Number(!text(b.kind)) ||
        COLLATOR.compare(text(a.kind), text(b.kind)),
    })),
    { title: "Age", compare: (a, b) => b.time - a.time, descends: true },
  ];
  let order = orders[0];
  let descending = true;
  const headings = orders.map((choice) => {
    const sort = () => {
      descending = choice === order ? !descending : Boolean(choice.descends);
      order = choice;
      show(rows);
    };
    const attributes = { scope: "col", class: choice.descends ? "figure" : undefined };
    return el("th", attributes, button({ class: "link" }, sort, choice.title));
  });

  /** @param {number} count */
  function show(count) {
    rows = count;
    const { track, point, only } = view.state;
    const found = matching(only ? live.filter(only.holds) : live, columns, search.value);
    const sorted = found.toSorted((a, b) => order.compare(a, b) * (descending ? -1 : 1));
    const shown = sorted.slice(0, rows);
    fill(
      body,
      shown.map((block) => blockRow(data, block, filled, track.time[point])),
    );
    fill(
      summary,
      el("b", {}, size(totalBytes(found))),
      ` in ${countText(found.length, nounFor(track))}`,
      found.length < live.length && `, of ${sizeText(totalBytes(live))} in ${live.length}`,
    );
    const isTorch = data.report.processes[data.processes.indexOf(track.process)].torch;
    reuse.hidden = !(isTorch && track.data?.pinned);
    const remove = { class: "chip", title: "Remove this filter" };
    fill(filter, only && button(remove, () => view.set({ only: null }), `${only.label} ×`));
    more.hidden = shown.length === found.length;
    headings.forEach((heading, index) => {
      heading.ariaSort = orders[index] !== order ? null : descending ? "descending" : "ascending";
    });
  }

  const section = panel(
    "tensors",
    "What was live",
    reuse,
    el("div", { class: "controls" }, search, filter, summary),
    el(
      "div",
      { class: "scrolls" },
      el("table", { class: "rows" }, el("thead", {}, el("tr", {}, el("td"), headings)), body),
    ),
    more,
  );
  search.addEventListener("input", () => show(FIRST_ROWS));
  view.watch(["track", "point", "only"], () => {
    section.hidden = !view.state.track.data;
    live = blocksAt(data, view.state.track, view.state.point);
    const kinds = [...new Set(live.map((block) => block.kind))];
    filled = columns.filter(({ text }) => kinds.some(text));
    columns.forEach((column, index) => {
      headings[index + 1].hidden = !filled.includes(column);
    });
    show(FIRST_ROWS);
  });
  return section;
}
