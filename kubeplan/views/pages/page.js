"use strict";
const changes = [...document.querySelectorAll(".change")];
const filters = document.querySelector(".filters");

if (filters) {
  const search = document.getElementById("search");
  const toggle = document.getElementById("toggle");
  const facets = [...filters.querySelectorAll("select")];
  let texts;

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = facets.filter((facet) => facet.value);
    if (words.length) texts ??= changes.map((change) => change.textContent.toLowerCase());
    let shown = 0;
    changes.forEach((change, index) => {
      const matches =
        chosen.every((facet) => change.dataset[facet.dataset.facet].split(" ").includes(facet.value)) &&
        words.every((word) => texts[index].includes(word));
      if (change.hidden === matches) change.hidden = !matches;
      shown += matches;
    });
    for (const batch of document.querySelectorAll(".batch")) {
      batch.hidden = !batch.querySelector(":scope > :not([hidden])");
    }
    document.getElementById("shown").textContent = `${shown} of ${changes.length} shown`;
  };

  const clear = () => {
    for (const control of [search, ...facets]) control.value = "";
    filter();
  };

  const labelToggle = () => {
    toggle.textContent = changes.some((change) => change.open) ? "Close all" : "Open all";
  };

  filters.hidden = false;
  filters.addEventListener("input", filter);
  toggle.addEventListener("click", () => {
    const open = toggle.textContent === "Open all";
    for (const change of changes) change.open = open && !change.hidden;
    labelToggle();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") clear();
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  addEventListener("click", (event) => {
    const target = event.target.hash && document.getElementById(event.target.hash.slice(1));
    if (target?.hidden) clear();
    if (target) target.open = true;
  });
  // A printed record must be whole, whatever was filtered on screen.
  addEventListener("beforeprint", clear);
  filter();
  labelToggle();
}

let closedBeforePrint = [];
addEventListener("beforeprint", () => {
  closedBeforePrint = [...document.querySelectorAll("details:not([open])")];
  for (const details of closedBeforePrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of closedBeforePrint) details.open = false;
});
