// The frame: the title, the languages and the tabs.

import { byId, draw, recall, remember, say } from "./dom.js";
import { startFileTab } from "./file.js";
import { startLabelTab } from "./label.js";
import { startPostTab } from "./post.js";
import { ask } from "./server.js";

function startTabs(names) {
  const list = document.querySelector("[role=tablist]");
  const show = (chosen) => {
    for (const name of names) {
      byId(name).hidden = name !== chosen;
      Object.assign(byId(`${name}-tab`), {
        ariaSelected: name === chosen,
        tabIndex: name === chosen ? 0 : -1,
      });
    }
    remember("tab", chosen);
  };
  for (const tab of list.children) {
    const place = names.indexOf(tab.getAttribute("aria-controls"));
    tab.hidden = place < 0;
    tab.onclick = () => show(names[place]);
    tab.onkeydown = (event) => {
      const step = { ArrowRight: 1, ArrowLeft: names.length - 1 }[event.key];
      if (!step) return;
      const name = names[(place + step) % names.length];
      show(name);
      byId(`${name}-tab`).focus();
    };
  }
  list.hidden = false;
  show(names.includes(recall("tab")) ? recall("tab") : names[0]);
}

function showModel(about) {
  byId("title").textContent = about.title;
  document.title = `${about.title} · polar-lda`;
  byId("api").hidden = about.has_labelling;
  byId("notice").textContent = about.notice;
  for (const field of document.querySelectorAll(".language")) {
    field.hidden = about.languages.length < 2;
    draw(field.querySelector("select"), about.languages, (all) =>
      all.map(([code, name]) => new Option(name, code)),
    );
  }
}

function start(about) {
  showModel(about);
  startTabs(about.has_labelling ? ["label", "post", "file"] : ["post", "file"]);
  startPostTab(about);
  startFileTab(about);
  if (!about.has_labelling) return;
  // Training replaces the model.
  for (const id of ["post-tab", "file-tab"])
    byId(id).onfocus = () => ask("GET", "about").then(showModel, () => {});
  return startLabelTab();
}

ask("GET", "about")
  .then(start)
  .catch((error) => say(byId("page-error"), error.message));
