// Keeps what a page shows in the fragment of its address, so that reload, Back and links work.
// The fragment is anyone's text. It only ever selects among things that the page already has.

const AMEND_DELAY_MS = 200; // Browsers refuse an address that changes at every repeat of a key.

const keptParts = [];
let amendment = null; // {timer, fragment} while a change waits to be written

/**
 * Keeps one part of the page's state under a name. `read` returns it as text, or null while it is
 * as the page opens. `show` takes that text, and must treat any that it does not know as null.
 * Parts are restored in the order in which they were kept.
 */
function keep(name, read, show) {
  keptParts.push({ name, read, show });
}

/**
 * Keeps a menu's choice. `nameOf` turns an option's value into a name that outlasts a rebuilt page,
 * `usual` returns the value that the menu opens with, and `show` draws a value.
 */
function keepMenu(menu, { nameOf, usual, show }) {
  const read = () => (menu.value && menu.value !== String(usual()) ? nameOf(menu.value) : null);
  keep(menu.id, read, (name) => {
    const named = [...menu.options].find((option) => nameOf(option.value) === name);
    if (menu.options.length) show(named?.value ?? usual());
  });
  menu.addEventListener("change", () => {
    show(menu.value);
    recordState();
  });
}

/** Returns the id of the section that is being read, or nothing at the top of the page. */
function sectionInView() {
  const sections = [...document.querySelectorAll("main > section:not([hidden])")].slice(1);
  return sections.findLast((each) => each.getBoundingClientRect().top < innerHeight / 2)?.id ?? "";
}

/** Returns the page's state in the form `#section?name=value&name=value`. */
function currentFragment(section) {
  const values = keptParts.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== null);
  return `#${section}${values.length ? `?${new URLSearchParams(values)}` : ""}`;
}

function settleAmendment({ write }) {
  clearTimeout(amendment?.timer);
  if (amendment && write) history.replaceState({}, "", amendment.fragment);
  amendment = null;
}

/** Writes a choice into the address, as a step that Back undoes. */
function recordState(section = sectionInView()) {
  settleAmendment({ write: true });
  const fragment = currentFragment(section);
  if (fragment !== (location.hash || "#")) history.pushState({}, "", fragment);
}

/** Writes a small change, such as a zoom, into the address without adding a step. */
function amendState() {
  settleAmendment({ write: false });
  const timer = setTimeout(() => settleAmendment({ write: true }), AMEND_DELAY_MS);
  amendment = { timer, fragment: currentFragment(sectionInView()) };
}

/** Records the state and scrolls to a section, so that Back returns to the place that was left. */
function goToSection(id) {
  recordState(id);
  byId(id).scrollIntoView();
}

/** Shows what the address describes. */
function restoreState() {
  settleAmendment({ write: false });
  const [section, ...query] = location.hash.slice(1).split("?");
  const values = new URLSearchParams(query.join("?"));
  for (const { name, read, show } of keptParts) {
    if (read() !== values.get(name)) show(values.get(name));
  }
  // The browser itself scrolls to where the reader was in an address that it has shown before.
  if (history.state === null) {
    if (section) byId(section)?.scrollIntoView();
    history.replaceState({}, "");
  }
}

addEventListener("popstate", restoreState);

// A browser would otherwise put back the values of controls by itself, and tell no script.
for (const control of document.querySelectorAll("select, input")) {
  control.setAttribute("autocomplete", "off");
}

for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    const section = link.hash.slice(1).split("?")[0];
    if (event.ctrlKey || event.metaKey || event.shiftKey) {
      link.hash = currentFragment(section); // It opens in another tab.
    } else {
      event.preventDefault();
      goToSection(section);
    }
  });
}
