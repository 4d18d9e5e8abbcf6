// The list of earlier answers.

import { byId, element, postNodes } from "./dom.js";

const LISTED = 200;

// Resolves to the id of the post that was chosen, or to "".
export function chooseAnswer(posts, described) {
  const dialog = byId("history");
  const filter = byId("history-filter");
  const item = (post) =>
    element(
      "button",
      { onclick: () => dialog.close(post.id) },
      element("span", { dir: post.direction }, ...postNodes(post.text)),
      element("span", { className: "quiet" }, `${post.place}, ${described(post.answer)}`),
    );
  filter.oninput = () => {
    const wanted = filter.value.toLowerCase();
    const found = posts.filter((post) =>
      `${post.text} ${post.place} ${described(post.answer)}`.toLowerCase().includes(wanted),
    );
    const note =
      found.length > LISTED
        ? `These are the latest ${LISTED}. Type a word to find others.`
        : "There is none.";
    byId("history-list").replaceChildren(...found.slice(0, LISTED).map(item));
    if (!found.length || found.length > LISTED)
      byId("history-list").append(element("p", { className: "quiet" }, note));
  };
  dialog.onkeydown = (event) => {
    const way = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (!way) return;
    event.preventDefault();
    const isInList = event.target.parentElement === byId("history-list");
    (isInList ? (event.target[way] ?? filter) : byId("history-list").firstChild).focus();
  };
  filter.value = dialog.returnValue = "";
  filter.oninput();
  dialog.showModal();
  byId("history-list").firstChild.focus();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue);
  });
}
