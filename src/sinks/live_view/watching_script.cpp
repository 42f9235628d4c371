#include "sinks/live_view/page.h"

namespace inferry::pipeline {

// Pictures are fetched one by one, and not as endless streams, of which a browser opens only six.
const std::string_view watching_script = R"js(
const one = (selector, within = document) => within.querySelector(selector);
const pause = milliseconds => new Promise(resume => setTimeout(resume, milliseconds));

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// It leaves alone what is right, so that a selection lasts.
function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

async function get(path) {
  const giveUp = new AbortController();
  setTimeout(() => giveUp.abort(), 10000);
  const reply = await fetch(path, {signal: giveUp.signal});
  if (!reply.ok) throw new Error(reply.status);
  return reply;
}

async function showPicture(image, blob) {
  const before = image.src;
  image.src = URL.createObjectURL(blob);
  await image.decode().finally(() => URL.revokeObjectURL(before));
}

// Gives the parent a copy of the template for each entry, in their order, and keeps those that it has.
function list(parent, template, entries, keyOf, fill) {
  const keys = entries.map(keyOf), wanted = new Set(keys), known = new Map();
  for (const child of [...parent.children]) wanted.has(child.key) ? known.set(child.key, child) : child.remove();
  let next = parent.firstElementChild;
  entries.forEach((entry, index) => {
    const child = known.get(keys[index]) || one(template).content.firstElementChild.cloneNode(true);
    child.key = keys[index];
    child === next ? next = next.nextElementSibling : parent.insertBefore(child, next);
    fill(child, entry, !known.has(child.key));
  });
}

async function watch(card, place) {
  const image = one("img", card);
  while (card.isConnected) {
    const wanted = !document.hidden && card.dataset.state === "online" && card.dataset.pictures > 0;
    const turn = pause(wanted ? 100 : 300);
    if (wanted) {
      try {
        await showPicture(image, await (await get(`pictures/${place}.jpg`)).blob());
        image.parentNode.style.aspectRatio = `${image.naturalWidth} / ${image.naturalHeight}`;
        card.pictureSize = [image.naturalWidth, image.naturalHeight];
        for (const button of card.querySelectorAll(".draw")) button.disabled = false;
      } catch {
        await pause(1000);
      }
    }
    await turn;
  }
}

function showState(card, name, entry, figures) {
  card.classList.remove(card.dataset.state);
  card.classList.add(card.dataset.state = entry.state);
  write(one("h2", card), name);
  write(one(".state", card), entry.state);
  write(one(".figures", card), figures.filter(Boolean).map(text => `· ${text}`).join(" "));
  write(one(".error", card), entry.error);
}

function showSource(card, source, isNew) {
  card.dataset.pictures = source.pictures;
  showState(card, source.source, source, [
    `${source.fps.toFixed(1)} fps`, source.sampled && `${source.sampled} sampled out`,
    source.still && `${source.still} still`, `${source.dropped - source.sampled} dropped`,
    source.decoder && `${source.decoder} decoder`]);
  const chips = (all, ...keys) => Object.entries(all || {}).map(([name, counts]) =>
    element("li", `${name} `, ...keys.flatMap(key => [element("b", counts[key]), `\u00a0${key} `])));
  one(".counts", card).replaceChildren(...chips(source.lines, "in", "out"), ...chips(source.zones, "now", "entered"));
  card.names = {line: Object.keys(source.lines || {}), zone: Object.keys(source.zones || {})};
  if (!isNew) return;
  offerSketch(card);
  watch(card, source.place);
}

function describe(event) {
  const who = `${event.label} #${event.track}`, dwell = `${(event.dwell || 0).toFixed(1)} s`;
  return {
    gone: `${who} has gone`,
    crossed: `${who} crossed ${event.line}, ${event.direction}`,
    entered: `${who} entered ${event.zone}`,
    left: `${who} left ${event.zone} after ${dwell}`,
    overstayed: `${who} has been in ${event.zone} for ${dwell}`,
    crowded: `${event.zone} is crowded: ${event.occupancy} there`,
  }[event.event] || `${who} ${event.event}`;
}

function enlarge(event, tag, extension) {
  const dialog = one("dialog");
  write(one("h2", dialog), describe(event));
  for (const view of dialog.querySelectorAll("img, video")) view.hidden = view.localName !== tag;
  one(tag, dialog).src = `events/${event.number}.${extension}`;
  dialog.showModal();
}

one("dialog").onclose = () => {
  for (const view of document.querySelectorAll("dialog img, dialog video")) view.removeAttribute("src");
  one("dialog video").load();
};

function showEvent(item, event, isNew) {
  one(".clip", item).hidden = !event.clip;
  one(".snapshot", item).disabled = !event.picture;
  if (!isNew) return;
  const date = new Date(event.clock * 1000), isToday = date.toDateString() === new Date().toDateString();
  const when = !event.clock ? `${event.time.toFixed(1)} s` : isToday ? date.toLocaleTimeString() : date.toLocaleString();
  write(one(".what", item), describe(event));
  write(one(".when", item), `${when} · ${event.source}`);
  if (event.picture) one("img", item).src = `events/${event.number}-small.jpg`;
  one(".snapshot", item).onclick = () => enlarge(event, "img", "jpg");
  one(".clip", item).onclick = () => enlarge(event, "video", "mp4");
}

(async () => {
  const health = one("#health");
  for (;; await pause(1000)) {
    if (document.hidden) continue;
    try {
      const [run, events] = await Promise.all(["status", "events"].map(async path => (await get(path)).json()));
      document.body.className = "";
      write(health, health.className = run.status);
      list(one("#sources"), "#source", run.sources, source => `${source.place} ${source.source}`, showSource);
      list(one("#sinks"), "#sink", run.sinks, sink => sink.sink,
           (card, sink) => showState(card, sink.sink, sink, [`${sink.sent} sent`, `${sink.missed} missed`]));
      list(one("#events"), "#event", events, event => `${event.number} ${event.id}`, showEvent);
      one("main").hidden = run.sources.length + run.sinks.length === 0;
      one("#recent").hidden = events.length === 0;
      one("#columns").className = events.length > 0 ? "both" : "";
      offerModels(run.models);
    } catch {
      write(health, health.className = document.body.className = "unreachable");
    }
  }
})();
)js";

}  // namespace inferry::pipeline
