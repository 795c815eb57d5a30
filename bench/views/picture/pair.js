// Two cases side by side: their timelines, their launches in order, and their gaps.

const ITERATIONS_SHOWN = 4;
const BRACKETS =
  "Drawn from event brackets, for want of a kernel trace: a box is a whole call, gaps inside " +
  "it are not seen, and the events themselves add to the gaps. It is the block of launches that " +
  "holds the case's longest wait.";
const TRACED = "Drawn from a short kernel trace: there are no events, but tracing slows launches.";

const timeline = new TimelineChart("timeline");
const pairMenus = [byId("case-a"), byId("case-b")];

/** Fills the menus from [key, name] pairs, and shows the preferred keys if they have profiles. */
function offerPair(choices, preferred) {
  const drawable = choices.filter(([key]) => DATA.profiles[key]);
  const keys = [...preferred.filter((key) => DATA.profiles[key]), ...drawable.map(([key]) => key)];
  const pair = [...new Set(keys)];
  pairMenus.forEach((menu, side) => fillMenu(menu, drawable, pair[side] ?? pair[0]));
  showPair();
}

function showPair() {
  const options = pairMenus.flatMap((menu) => [...menu.selectedOptions]);
  const names = new Map(options.map((option) => [option.value, option.text]));
  const shown = [...names].map(([key, name], side) => {
    const profile = DATA.profiles[key];
    return { title: `${"AB"[side]}: ${name}`, profile, scene: profile.scene };
  });
  const iteration = largestOf(shown.map(({ profile }) => profile.iteration));
  const sources = new Set(shown.map(({ profile }) => (profile.brackets ? BRACKETS : TRACED)));
  timeline.show(shown, [0, ITERATIONS_SHOWN * iteration], [...sources].join(" ") || NO_LAUNCHES);
  draw("series", () => seriesChart(shown));
  draw("histogram", () => histogramChart(shown));
}

for (const menu of pairMenus) menu.addEventListener("change", showPair);
