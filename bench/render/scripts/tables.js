// Sorting, filtering and picking rows in every listing.

function sortRows(listing, header) {
  const body = listing.querySelector("tbody");
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const figures = header.classList.contains("n");
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    const text = figures ? cell?.dataset.o : cell?.textContent;
    return { row, blank: !text, key: figures ? Number(text) : text };
  });
  keyed.sort((one, other) => {
    if (one.blank || other.blank) return one.blank - other.blank;
    return sign * (figures ? one.key - other.key : collator.compare(one.key, other.key));
  });
  for (const { row } of keyed) body.append(row);
}

function filterRows(listing) {
  const words = listing.querySelector("input").value.toLowerCase().split(/\s+/);
  const menus = [...listing.querySelectorAll("select")].filter((menu) => menu.value);
  const rows = [...listing.querySelector("tbody").rows];
  for (const row of rows) {
    const cells = [...row.cells].map((cell) => cell.textContent);
    const text = cells.join(" ").toLowerCase();
    row.hidden =
      !words.every((word) => text.includes(word)) ||
      !menus.every((menu) => cells[menu.dataset.column] === menu.value);
  }
  const shown = rows.filter((row) => !row.hidden).length;
  listing.querySelector("output").value = `${formatCount(shown)} of ${formatCount(rows.length)} rows`;
}

/** Calls the listener with the key of a row whose button is pressed. */
function onPick(id, listener) {
  byId(id)?.querySelector("tbody").addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button) listener(Number(button.value));
  });
}

function markPicked(id, key) {
  byId(id).querySelector("tr.picked")?.classList.remove("picked");
  byId(id).querySelector(`td button[value="${key}"]`)?.closest("tr").classList.add("picked");
}

for (const listing of document.querySelectorAll(".listing")) {
  for (const header of listing.querySelectorAll("thead th")) {
    header.addEventListener("click", () => sortRows(listing, header));
  }
  for (const menu of listing.querySelectorAll("select")) {
    const rows = [...listing.querySelector("tbody").rows];
    const values = new Set(rows.map((row) => row.cells[menu.dataset.column].textContent));
    fillMenu(menu, [["", "all"], ...[...values].map((value) => [value, value])]);
  }
  if (listing.querySelector("input")) {
    listing.addEventListener("input", () => filterRows(listing));
    filterRows(listing);
  }
}
