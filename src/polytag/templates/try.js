const [box, key, result] = ["text", "key", "result"].map((id) => document.getElementById(id));
const percent = (share) => `${Math.round(100 * share)}%`;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function marked([part, weight]) {
  if (!weight) return part;
  const mark = element("mark", weight < 0 ? "against" : "", part);
  mark.style.setProperty("--weight", Math.abs(weight));
  return mark;
}

function card(label) {
  const [share, text] = [element("i", ""), element("p", "text", ...label.marked.map(marked))];
  share.style.width = percent(label.probability);
  text.dir = "auto";
  const verdict = `${percent(label.probability)}, ${label.predicted ? "predicted" : "not predicted"}`;
  return element(
    "div", "card",
    element("span", label.predicted ? "tag for" : "tag", label.label), element("span", "soft small", verdict),
    element("span", "bar", share), text, ...label.reasons.map((reason) => element("p", "soft small", reason)),
  );
}

async function explained(text) {
  const headers = { "Content-Type": "application/json", ...(key && { "X-API-Key": key.value }) };
  try {
    const response = await fetch("explain", { method: "POST", headers, body: JSON.stringify({ text }) });
    const found = await response.json();
    if (!response.ok) return [element("p", "card warning", found.detail)];
    const summary = `${found.predicted.length ? "" : "No label applies. "}The chance that this is wholly right is `;
    return [element("p", "soft", `${summary}${percent(found.confidence)}.`), ...found.labels.map(card)];
  } catch {
    return [element("p", "card warning", "The server did not answer.")];
  }
}

// One request at a time: what is typed meanwhile goes in the next.
let [busy, stale] = [false, false];
async function refresh() {
  stale = true;
  while (stale && !busy) {
    [busy, stale] = [true, false];
    result.replaceChildren(...(box.value.trim() ? await explained(box.value) : []));
    busy = false;
  }
}
for (const field of [box, key]) field?.addEventListener("input", refresh);
