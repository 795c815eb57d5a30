// Two cases side by side: their timelines, their launches in order, and their gaps.

const ITERATIONS_SHOWN = 4;
const BRACKETS =
  "There is no kernel trace, so this is drawn from the events around each call. A box is a whole " +
  "call, gaps inside it are not seen, and the events themselves add to the gaps. It shows the " +
  "block of launches with the longest wait, in the repeats that count.";
const TRACED = "Drawn from a short kernel trace: there are no events, but tracing slows launches.";

const timeline = new TimelineChart("timeline");
const pairMenus = [byId("case-a"), byId("case-b")];
let usualPair = [];

/** Fills the menus from [key, name] pairs, and shows the preferred keys if they have profiles. */
function offerPair(choices, preferred) {
  const drawable = choices.filter(([key]) => DATA.profiles[key]);
  const keys = [...preferred.filter((key) => DATA.profiles[key]), ...drawable.map(([key]) => key)];
  const pair = [...new Set(keys)];
  usualPair = [pair[0], pair[1] ?? pair[0]];
  pairMenus.forEach((menu, side) => fillMenu(menu, drawable, usualPair[side]));
  showPair();
}

function showPair() {
  const options = pairMenus.flatMap((menu) => [...menu.selectedOptions]);
  const names = new Map(options.map((option) => [option.value, option.text]));
  const shown = [...names].map(([key, name], side) => {
    const profile = DATA.profiles[key];
    return { title: `${"AB"[side]}: ${name}`, profile, scene: profile.scene };
  });
  const iteration = largestOf([0, ...shown.map(({ profile }) => profile.iteration)]);
  const sources = new Set(shown.map(({ profile }) => (profile.brackets ? BRACKETS : TRACED)));
  timeline.show(shown, [0, ITERATIONS_SHOWN * iteration], [...sources].join(" ") || NO_LAUNCHES);
  draw("series", () => seriesChart(shown));
  draw("histogram", () => histogramChart(shown));
}

/** Keeps both menus and the timeline's view in the address. `DATA.cases` gives each case's id. */
function keepPair() {
  pairMenus.forEach((menu, side) => {
    const show = (key) => {
      menu.value = key;
      showPair();
    };
    keepMenu(menu, { nameOf: (key) => DATA.cases[key].id, usual: () => usualPair[side], show });
  });
  timeline.keepView();
}
