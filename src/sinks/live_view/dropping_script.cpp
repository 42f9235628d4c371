#include "sinks/live_view/page.h"

namespace inferry::pipeline {

// The place to drop a picture, which asks /v1/predict as any client does.
const std::string_view dropping_script = R"js(
let trials = 0, triedFile;

function offerModels(names) {
  const choice = one("#model");
  one("#trial").hidden = names.length === 0;
  choice.hidden = names.length < 2;
  if (JSON.stringify([...choice.options].map(option => option.value)) !== JSON.stringify(names))
    choice.replaceChildren(...names.map(name => new Option(name, name)));
}

async function predict(file, query) {
  const name = one("#model").selectedIndex > 0 ? "/" + encodeURIComponent(one("#model").value) : "";
  const reply = await fetch(`v1/predict${name}${query}`, {method: "POST", body: file});
  if (reply.ok) return reply;
  throw new Error((await reply.json().catch(() => ({}))).error || `the server answered ${reply.status}`);
}

function summaryOf(result) {
  const tally = new Map();
  for (const {label} of result.detections || []) tally.set(label, (tally.get(label) || 0) + 1);
  return [
    ...[...tally].map(([label, count]) => `${count} × ${label}`),
    ...(result.classes || []).map(each => `${each.label} ${each.score.toFixed(2)}`),
    ...(result.segments || []).map(each => each.label),
    result.text,
  ].filter(Boolean).join(", ") || (result.detections ? "Nothing was found." : "");
}

async function tryPicture(file) {
  if (!file) return;
  const trial = ++trials, found = one("#found"), answer = one("#answer"), details = one("#trial details");
  triedFile = file;
  answer.hidden = details.hidden = true;
  found.className = "";
  write(found, "Looking…");
  try {
    const text = await (await predict(file, "")).text();
    const picture = await (await predict(file, "?format=jpeg")).blob();
    if (trial !== trials) return;
    write(found, summaryOf(JSON.parse(text)));
    write(one("#json"), text.length > 100000 ? text.slice(0, 100000) + "…" : text);
    answer.hidden = details.hidden = false;
    await showPicture(answer, picture);
  } catch (error) {
    if (trial !== trials) return;
    found.className = "failed";
    write(found, `${file.name}: ${error.message}`);
  }
}

one("#file").onchange = ({target}) => {
  tryPicture(target.files[0]);
  target.value = "";
};
one("#model").onchange = () => tryPicture(triedFile);
// Anywhere on the page, which the browser would else leave for the file.
document.ondragover = document.ondragleave = document.ondrop = drag => {
  if (!drag.dataTransfer.types.includes("Files")) return;
  drag.preventDefault();
  one("#drop").className = drag.type === "dragover" ? "ready" : "";
  if (drag.type !== "drop") return;
  one("#trial").scrollIntoView({block: "nearest"});
  tryPicture(drag.dataTransfer.files[0]);
};
)js";

}  // namespace inferry::pipeline
