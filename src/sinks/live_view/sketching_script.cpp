#include "sinks/live_view/page.h"

namespace inferry::pipeline {

// Drawing a line or zone on a source's picture. It only gives text for the run file, and changes no run.
const std::string_view sketching_script = R"js(
function tomlOf(kind, name, points) {
  const key = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
  const pairs = points.map(point => point.map(fraction => Number(fraction.toFixed(3))).join(", "));
  return `${kind}.${key} = [${kind === "line" ? pairs.join(", ") : pairs.map(pair => `[${pair}]`).join(", ")}]`;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// In the picture's pixels. `unit` is the size of a handle.
function shapesOf(kind, points, unit) {
  const shapes = points.map(([cx, cy]) => shape("circle", {cx, cy, r: unit}));
  if (points.length < 2) return shapes;
  const [[x1, y1], [x2, y2]] = points;
  if (kind === "zone") {
    const corners = points.length > 2 ? points : [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
    return [shape("polygon", {points: corners.join(" ")}), ...shapes];
  }
  const scale = 4 * unit / (Math.hypot(x2 - x1, y2 - y1) || 1), dx = (x2 - x1) * scale, dy = (y2 - y1) * scale;
  const at = (sideways, inwards) =>
    [(x1 + x2) / 2 + sideways * dx - inwards * dy, (y1 + y2) / 2 + sideways * dy + inwards * dx];
  const arrow = [at(0, 0), at(0, 1), at(-.3, .6), at(0, 1), at(.3, .6)];
  return [shape("polyline", {points: points.join(" ")}), shape("polyline", {points: arrow.join(" ")}), ...shapes];
}

// The clipboard's own interface is only for HTTPS and localhost.
async function copyText(source) {
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    return true;
  } catch {
    return document.execCommand("copy");
  }
}

function offerSketch(card) {
  const svg = one("svg", card), panel = one(".sketch", card), name = one("input", panel), toml = one(".toml", panel);
  const reach = 22;  // Of a finger, in the screen's pixels.
  let kind, points = [], held = -1, isFirstStroke = false;
  const inPixels = point => point.map((fraction, axis) => fraction * card.pictureSize[axis]);

  function redraw() {
    svg.setAttribute("viewBox", `0 0 ${card.pictureSize.join(" ")}`);
    svg.replaceChildren(...shapesOf(kind, points.map(inPixels), 9 / svg.getScreenCTM().a));
    const isWhole = points.length >= 2 && name.value.trim() !== "";
    write(toml, isWhole ? tomlOf(kind, name.value.trim(), points) : "");
    write(one(".hint", panel), isWhole ? "Drag a point to move it. Put this under the source's [[source]] in the run file."
      : kind === "line" ? "Tap its two ends. The arrow points in." : "Tap two corners of a rectangle, or all of a polygon.");
    write(one(".copy", panel), "Copy");
    toml.hidden = one(".copy", panel).disabled = !isWhole;
  }

  function pointOf(pointer) {
    const {x, y} = new DOMPoint(pointer.clientX, pointer.clientY).matrixTransform(svg.getScreenCTM().inverse());
    // Near the border it snaps to it, so that nothing slips past.
    return [x, y].map((pixels, axis) => pixels / card.pictureSize[axis]).map(part => part < .015 ? 0 : part > .985 ? 1 : part);
  }

  function isNear(a, b) {
    const [[x1, y1], [x2, y2]] = [a, b].map(inPixels);
    return Math.hypot(x2 - x1, y2 - y1) * svg.getScreenCTM().a < reach;
  }

  svg.onpointerdown = pointer => {
    const point = pointOf(pointer);
    held = points.findIndex(other => isNear(point, other));
    if (held < 0 && kind === "line" && points.length === 2) points = [];
    isFirstStroke = points.length === 0;
    if (held < 0) held = points.push(point) - 1;
    svg.setPointerCapture(pointer.pointerId);
    redraw();
  };
  svg.onpointermove = pointer => {
    if (held < 0) return;
    const point = pointOf(pointer);
    // A first stroke draws from where it began.
    if (isFirstStroke && held === 0 && isNear(point, points[0])) return;
    if (isFirstStroke) held = 1;
    points[held] = point;
    redraw();
  };
  svg.onpointerup = svg.onpointercancel = () => held = -1;

  for (const button of card.querySelectorAll(".draw")) {
    button.disabled = true;
    button.onclick = () => {
      kind = button.value;
      points = [];
      let number = 1;
      while (card.names[kind].includes(kind + number)) ++number;
      name.value = kind + number;
      one(".flip", panel).hidden = kind !== "line";
      svg.toggleAttribute("hidden", panel.hidden = false);
      redraw();
    };
  }
  name.oninput = redraw;
  one(".flip", panel).onclick = () => redraw(points.reverse());
  one(".undo", panel).onclick = () => redraw(points.pop());
  one(".copy", panel).onclick = async () => write(one(".copy", panel), await copyText(toml) ? "Copied" : "Selected");
  one(".done", panel).onclick = () => svg.toggleAttribute("hidden", panel.hidden = true);
}
)js";

}  // namespace inferry::pipeline
