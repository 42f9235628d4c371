#include "sinks/live_view/page.h"

#include <fmt/format.h>

namespace inferry::pipeline {
namespace {

constexpr std::string_view page_markup = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; connect-src 'self'; img-src 'self' blob: data:; media-src 'self'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>inferry</title>
<link rel="icon" href="data:,">
<style>
  :root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif; --rule: #8885; --faint: #777; }
  @media (prefers-color-scheme: dark) { :root { --faint: #aaa; } }
  * { box-sizing: border-box; }
  [hidden], img:not([src]) { display: none !important; }
  body { margin: 1rem auto; padding: 0 1rem; max-width: 120rem; overflow-wrap: anywhere; }
  h1 { font-size: 1.2rem; margin: 0 0 1rem; }
  h2 { font-size: 1rem; margin: 0; }
  p, pre, ul, ol { margin: 0; padding: 0; list-style: none; }
  pre { white-space: pre-wrap; padding: .5rem; background: #8882; border-radius: .3rem; max-height: 20rem; overflow: auto; }
  button, input, select { font: inherit; font-size: 16px; min-height: 44px; max-width: 100%; }
  button, input[type=text], select { padding: 0 .8rem; border: 1px solid var(--rule); border-radius: .3rem;
                                     background: Canvas; color: CanvasText; }
  button:enabled { cursor: pointer; }
  button:disabled { opacity: .45; }
  #columns { display: grid; gap: 1.5rem; grid-template-columns: minmax(0, 1fr); align-items: start; }
  @media (min-width: 60rem) { #columns.both { grid-template-columns: minmax(0, 1fr) 24rem; } }
  main, .stack { display: grid; gap: .5rem; grid-template-columns: minmax(0, 1fr); align-content: start; }
  main { gap: 1.5rem; }
  .cards { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); }
  .cards:empty, .cards p:empty, .counts:empty { display: none; }
  article, #trial { max-width: 64rem; }
  .row, .counts { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; }
  .row h2 { flex: 1 1 3rem; }
  .sketch input { flex: 1 1 3rem; min-width: 0; max-width: 14rem; }
  .sketch button { padding: 0 .5rem; }
  .screen { aspect-ratio: 16 / 9; max-height: 65vh; width: 100%; background: #181818; position: relative; }
  .screen > * { position: absolute; width: 100%; height: 100%; object-fit: contain; }
  article:not(.online) .screen img, .unreachable .screen img { filter: grayscale(1) brightness(.4); }
  .state, #health { font-weight: 600; color: #d33; }
  .online .state, #health.ok { color: #293; }
  .connecting .state, .ended .state, .error, .faint { color: var(--faint); }
  .counts li { border: 1px solid var(--rule); border-radius: .3rem; padding: .3rem .7rem; }
  .counts b { font-size: 1.3rem; font-variant-numeric: tabular-nums; margin-left: .5rem; }
  svg { cursor: crosshair; touch-action: none; }
  svg * { fill: none; stroke: #0cf; stroke-width: 3; vector-effect: non-scaling-stroke; stroke-linejoin: round; }
  svg polygon, svg circle { fill: #0cf4; }
  #events li { display: flex; gap: .6rem; align-items: center; padding: .4rem 0; border-top: 1px solid var(--rule); }
  #events li > div { flex: 1; min-width: 0; }
  #events .snapshot { flex: none; padding: 0; border: 0; width: 7rem; height: 4rem; background: #181818; overflow: hidden; }
  #events img { display: block; width: 100%; height: 100%; object-fit: contain; }
  dialog { border: 1px solid var(--rule); border-radius: .3rem; padding: .5rem; width: 64rem; max-width: 96vw; }
  dialog::backdrop { background: #000b; }
  dialog img, dialog video, #answer { display: block; width: 100%; max-height: 75vh; object-fit: contain; }
  #drop { display: block; padding: 1.5rem; text-align: center; border: 2px dashed var(--rule); border-radius: .3rem; cursor: pointer; }
  #drop.ready, #drop:focus-within { border-color: #29d; }
  #drop input { position: absolute; opacity: 0; width: 1px; }
  #found.failed { color: #d33; }
</style>
<h1>inferry <span id="health" role="status"></span></h1>
<noscript>This page needs JavaScript.</noscript>
<div id="columns">
  <main>
    <section id="sources" class="cards"></section>
    <section id="sinks" class="cards"></section>
  </main>
  <aside id="recent" class="stack" hidden><h2>Recent events</h2><ol id="events"></ol></aside>
  <section id="trial" class="stack" hidden>
    <div class="row"><h2>Try a picture</h2><select id="model" aria-label="Model"></select></div>
    <label id="drop">Drop a picture here, or choose one<input id="file" type="file" accept="image/*"></label>
    <p id="found" role="status"></p>
    <img id="answer" alt="The picture with what was found">
    <details hidden><summary>JSON</summary><pre id="json"></pre></details>
    <p class="faint">Programs send theirs to <code>POST /v1/predict</code>; see <a href="openapi.json">openapi.json</a>.</p>
  </section>
</div>
<dialog><div class="stack">
  <form method="dialog" class="row"><h2></h2><button>Close</button></form>
  <img alt="The event's snapshot"><video controls playsinline muted autoplay></video>
</div></dialog>
<template id="source"><article class="stack">
  <div class="screen"><img alt="The latest picture"><svg hidden></svg></div>
  <div class="row"><h2></h2><button class="draw" value="line">Draw a line</button><button class="draw" value="zone">Draw a zone</button></div>
  <div class="sketch stack" hidden>
    <p class="hint faint"></p>
    <div class="row">
      <input type="text" size="1" maxlength="25" aria-label="Name" autocapitalize="off">
      <button class="flip">Flip</button><button class="undo">Undo</button><button class="copy">Copy</button><button class="done">Done</button>
    </div>
    <pre class="toml"></pre>
  </div>
  <ul class="counts"></ul>
  <p><span class="state"></span> <span class="figures"></span></p>
  <p class="error"></p>
</article></template>
<template id="sink"><article>
  <h2></h2><p><span class="state"></span> <span class="figures"></span></p><p class="error"></p>
</article></template>
<template id="event"><li>
  <button class="snapshot"><img alt="Snapshot" loading="lazy"></button>
  <div><p class="what"></p><p class="when faint"></p></div>
  <button class="clip">Clip</button>
</li></template>
)html";

}  // namespace

std::string live_page() {
  return fmt::format("{}<script>\n\"use strict\";{}{}{}</script>\n</html>\n", page_markup, watching_script,
                     sketching_script, dropping_script);
}

}  // namespace inferry::pipeline
