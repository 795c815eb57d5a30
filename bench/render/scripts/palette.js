// Reads colours from the style sheet, so that charts follow the theme.

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Returns the colour, marker and dash of a chart's nth series. */
function seriesLook(index) {
  const colours = ["blue", "vermilion", "green", "purple", "orange", "sky", "slate"];
  const symbols = ["circle", "diamond", "square", "triangle-up", "x", "star"];
  const dashes = ["solid", "dash", "dot", "dashdot"];
  return {
    colour: colour(colours[index % colours.length]),
    symbol: symbols[index % symbols.length],
    dash: dashes[index % dashes.length],
  };
}
