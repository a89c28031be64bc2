// Unpacks the data and puts the page together.

import { button, el, fill } from "./dom.js";
import { flameSection } from "./flame.js";
import { processesSection } from "./processes.js";
import { segmentsSection } from "./segments.js";
import { tensorsSection } from "./tensors.js";
import { momentBar, timelineSection } from "./timeline.js";
import { nearsLimit, tracksOf } from "./tracks.js";
import { verdictSection } from "./verdict.js";
import { View } from "./view.js";

/** @returns {Promise<PageData>} */
function unpack() {
  const packed = atob(document.getElementById("data")?.textContent ?? "");
  const bytes = new Uint8Array(packed.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = packed.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/**
 * Long waits, for start-up or for the report itself, can squeeze all the action into a few pixels.
 * @param {Track} track
 * @param {Span} whole
 */
function busySpan({ time, opening, data, process }, whole) {
  const first = Math.floor(opening * 0.1);
  const length = time[opening] - time[first];
  if (!data || process.detailFrom || opening < 10 || length < 10) return whole;
  if (length > (whole.to - whole.from) / 2) return whole;
  return {
    from: Math.max(time[first] - length * 0.15, whole.from),
    to: Math.min(time[opening] + length * 0.05, whole.to),
  };
}

/** @param {Track} track */
function isMostlyKnown({ hasRoles, contents, inUse, opening }) {
  const unknown = contents.role.find((band) => band.paint === "rest")?.bytes[opening] ?? 0;
  return hasRoles && unknown < inUse[opening] / 2;
}

/**
 * @param {PageData} data
 * @param {Track} lead
 * @param {string} theme
 */
function openingView(data, lead, theme) {
  const from = Math.min(...data.processes.map(({ origin, first }) => origin + first));
  const to = Math.max(...data.processes.map(({ origin, last }) => origin + last), from + 10);
  const whole = { from: Math.max(from - (to - from) * 0.01, 0), to: to + (to - from) * 0.01 };
  return new View(data, whole, {
    track: lead,
    point: lead.opening,
    span: data.title ? busySpan(lead, whole) : whole,
    grouping: isMostlyKnown(lead) ? "role" : "line",
    toLimit: nearsLimit(lead),
    theme,
    width: innerWidth,
    only: null,
  });
}

/** @param {PageData} data */
function showPage(data) {
  const tracks = tracksOf(data);
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  root.dataset.theme = prefersDark.matches ? "dark" : "light";
  /** @type {Track | undefined} */
  const lead = tracks.find((track) => track.data?.leads) ?? tracks[0];
  const view = lead && openingView(data, lead, root.dataset.theme);
  /** @param {boolean} dark */
  const setTheme = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    view?.set({ theme: root.dataset.theme });
  };

  const process = data.report.processes[lead ? data.processes.indexOf(lead.process) : 0];
  fill(
    document.body,
    el(
      "header",
      {},
      el("b", { title: `Version ${data.version}` }, "oomtrace"),
      el("code", {}, process?.command),
      button({}, () => setTheme(root.dataset.theme !== "dark"), "Light / dark"),
    ),
    el(
      "main",
      {},
      verdictSection(data, lead),
      view && [
        timelineSection(view, tracks),
        el(
          "div",
          {},
          momentBar(view),
          tensorsSection(view),
          segmentsSection(view),
          flameSection(view),
        ),
      ],
      processesSection(data),
    ),
  );
  view?.start();

  prefersDark.addEventListener("change", ({ matches }) => setTheme(matches));
  addEventListener("resize", () => view?.set({ width: innerWidth }));
  addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key !== "/" || event.target === search || !(search instanceof HTMLElement)) return;
    event.preventDefault();
    search.focus();
  });
}

showPage(await unpack());
