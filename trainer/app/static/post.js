// The tab that scores one post. A result is in sight only beside the input that it belongs to.

import { bar, byId, directionOf, element, postNodes, say } from "./dom.js";
import { ask, latestOnly } from "./server.js";

const text = byId("text");
const verdict = byId("verdict");
const nextSignal = latestOnly();

function clear(status = "The post's scores will show here.") {
  text.dir = directionOf(text.value);
  verdict.textContent = status;
  verdict.className = "";
  byId("scored").hidden = byId("legend").hidden = true;
  byId("scores").replaceChildren();
  say(byId("post-error"), null);
  return nextSignal();
}

async function score() {
  if (!text.value.trim()) return clear("Type a post first.");
  const signal = clear("Scoring…");
  try {
    const post = { text: text.value, language: byId("post-language").value };
    const result = await ask("POST", "score", post, signal);
    if (signal.aborted) return;
    show(result);
  } catch (error) {
    if (signal.aborted) return;
    verdict.textContent = "";
    say(byId("post-error"), error.message);
  }
  const { top, bottom } = verdict.getBoundingClientRect();
  if (top < 0 || bottom > 0.7 * innerHeight) byId("result").scrollIntoView();
}

function listed(names, separator) {
  return names.flatMap((name) => [separator, element("bdi", {}, name)]).slice(1);
}

function show(result) {
  const flagged = result.labels.filter((label) => label.applies);
  const names = listed(flagged.map((label) => label.name), ", ");
  verdict.replaceChildren(
    ...(flagged.length ? ["Flagged for ", ...names] : ["No label applies to this post"]),
    ".",
  );
  verdict.className = "given";
  text.dir = result.direction;
  say(byId("scored-language"), result.language_name && `Language: ${result.language_name}`);
  const others = result.labels.filter((label) => !label.applies);
  byId("scores").append(
    ...[...flagged, ...others].map((label) => scoreItem(label, result.direction)),
  );
  byId("scored").hidden = byId("legend").hidden = false;
}

function scoreItem(label, dir) {
  const quiet = (words) => element("span", { className: "quiet" }, words);
  const name = element(
    "span",
    { className: "name" },
    element("b", {}, element("bdi", {}, label.name), label.applies && " ✓"),
    " ",
    label.unsupported && element("span", { className: "tag" }, "unsupported"),
    " ",
    quiet(label.definition),
  );
  const numbers = element(
    "span",
    { className: "numbers" },
    element("b", {}, label.score.toFixed(2)),
    quiet(` threshold ${label.threshold.toFixed(2)}`),
  );
  const lacks =
    label.lacks.length > 0 &&
    element(
      "p",
      { className: "lacks quiet" },
      "Not flagged, because it also needs ",
      ...listed(label.lacks, " and "),
      ".",
    );
  const pieces = label.pieces.flatMap(([piece, isReason]) =>
    isReason ? element("mark", {}, piece) : postNodes(piece),
  );
  const why =
    label.pieces.some(([, isReason]) => isReason) &&
    element("p", { className: "why", dir }, ...pieces);
  const item = element("li", {}, name, bar(0, label.score, label.threshold), numbers, lacks, why);
  item.classList.toggle("applies", label.applies);
  item.dataset.score = label.score;
  return item;
}

export function startPostTab(about) {
  byId("post-form").onsubmit = (event) => {
    event.preventDefault();
    score();
  };
  text.oninput = () => clear();
  text.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) score();
  };
  byId("post-language").onchange = () => text.value.trim() && score();
  for (const example of about.examples) {
    const onclick = () => {
      text.value = example;
      byId("post-language").selectedIndex = 0;
      score();
    };
    byId("examples").append(element("button", { dir: directionOf(example), onclick }, example));
  }
  clear();
}
