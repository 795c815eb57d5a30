// Sorting, filtering and picking rows in every listing.

const rowsAsWritten = new Map(); // listing -> its rows in their first order
const rowLimits = new Map(); // listing -> the keys of the only rows that it may show

/** Sorts by a column, with a sign of 1 for ascending. With no header, the first order returns. */
function sortRows(listing, header, sign) {
  const body = listing.querySelector("tbody");
  for (const other of listing.querySelectorAll("thead th")) other.removeAttribute("aria-sort");
  if (!header) {
    for (const row of rowsAsWritten.get(listing)) body.append(row);
    return;
  }
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const figures = header.classList.contains("n");
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = rowsAsWritten.get(listing).map((row) => {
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

/** Returns the values under which a menu finds a row. A cell such as "ok, best" has two. */
const facetValues = (row, menu) => row.cells[menu.dataset.column].textContent.split(", ");

function filterRows(listing) {
  const words = listing.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
  const menus = [...listing.querySelectorAll("select")].filter((menu) => menu.value);
  const keys = rowLimits.get(listing);
  const rows = rowsAsWritten.get(listing);
  const matches = (row) => {
    if (keys && !keys.has(Number(row.querySelector("button")?.value))) return false;
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    return (
      words.every((word) => text.includes(word)) &&
      menus.every((menu) => facetValues(row, menu).includes(menu.value))
    );
  };
  for (const row of rows) row.hidden = !matches(row);
  const shown = rows.filter((row) => !row.hidden).length;
  listing.querySelector("output").value = `${formatCount(shown)} of ${formatCount(rows.length)} rows`;
}

/** Shows only the rows with these keys, or with null lifts that limit. The filters still apply. */
function limitRows(id, keys) {
  rowLimits.set(byId(id), keys && new Set(keys));
  filterRows(byId(id));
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

function offerSorting(listing) {
  const headers = [...listing.querySelectorAll("thead th")];
  for (const header of headers) {
    header.addEventListener("click", () => {
      sortRows(listing, header, header.getAttribute("aria-sort") === "ascending" ? -1 : 1);
      amendState();
    });
  }
  // The address has the column's number, counted from 1, which is negative for a descending order.
  const read = () => {
    const header = listing.querySelector("[aria-sort]");
    const sign = header?.getAttribute("aria-sort") === "ascending" ? 1 : -1;
    return header && String(sign * (header.cellIndex + 1));
  };
  keep(`${listing.id}.sort`, read, (text) => {
    sortRows(listing, headers[Math.abs(Number(text)) - 1], Math.sign(Number(text)));
  });
}

function offerFilters(listing) {
  for (const menu of listing.querySelectorAll("select")) {
    const values = new Set(rowsAsWritten.get(listing).flatMap((row) => facetValues(row, menu)));
    fillMenu(menu, [["", "all"], ...[...values].map((value) => [value, value])]);
  }
  for (const control of listing.querySelectorAll("select, [type=search]")) {
    keep(`${listing.id}.${control.name}`, () => control.value || null, (text) => {
      control.value = text ?? "";
      if (control.selectedIndex === -1) control.value = "";
      filterRows(listing);
    });
    control.addEventListener("input", () => {
      filterRows(listing);
      amendState();
    });
  }
  filterRows(listing);
}

for (const listing of document.querySelectorAll(".listing")) {
  rowsAsWritten.set(listing, [...listing.querySelector("tbody").rows]);
  offerSorting(listing);
  if (listing.querySelector("output")) offerFilters(listing);
}
