// Every track in miniature, side by side over the same span of time.

import { penFor } from "./canvas.js";
import { button, el } from "./dom.js";
import { size, sizeText } from "./format.js";
import { ceilingOf, drawTrack, Plot } from "./plot.js";
import { nearsLimit } from "./tracks.js";

/**
 * @param {import("./view.js").View} view
 * @param {Track} track
 */
function tile(view, track) {
  const canvas = el("canvas", { "aria-hidden": true });
  const failures = track.marks.filter((mark) => mark.failed);
  const element = button(
    { class: "tile", title: track.process.label },
    () => view.set({ track, point: track.opening, toLimit: nearsLimit(track), only: null }),
    el(
      "span",
      { class: "tile-name" },
      el("b", {}, track.name),
      track.owner && ` ${track.owner}`,
      failures.length > 0 && el("span", { class: "badge" }, failures[0].label.replace("the ", "")),
    ),
    canvas,
    el(
      "span",
      { class: "faint" },
      track.data ? "peak " : "own peak ",
      size(track.peak === null ? 0 : track.inUse[track.peak]),
      track.limit !== null && ` of ${sizeText(track.limit)}`,
    ),
  );
  view.watch(["track"], () => {
    element.ariaPressed = String(view.state.track === track);
  });
  const draw = () => {
    const { pen, width, height } = penFor(canvas);
    const box = { left: 0, top: 0, right: width, bottom: height };
    const plot = new Plot(pen, box, view.state.span, ceilingOf(track, true));
    drawTrack(plot, track, view.state.grouping);
    for (const { point } of failures) {
      plot.stroke(`M${plot.x(track.time[point])} 0V${height}`, "alarm", [], 2);
    }
  };
  // There may be hundreds, so each waits until it is in sight.
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    draw();
  });
  view.watch(["span", "grouping", "theme", "width"], () => observer.observe(canvas));
  return element;
}

/**
 * @param {import("./view.js").View} view
 * @param {Track[]} tracks
 */
export function overview(view, tracks) {
  const label = { id: "tracks", role: "group", "aria-label": "Which memory to show" };
  const tiles = tracks.map((track) => tile(view, track));
  const grid = el("div", label, tiles);
  view.watch([], () => {
    const { offsetTop, offsetHeight } = tiles[tracks.indexOf(view.state.track)];
    if (offsetTop + offsetHeight > grid.clientHeight) grid.scrollTop = offsetTop - offsetHeight;
  });
  return grid;
}
