// A chart as files that stand alone: an SVG with its title, legend and caption, and its numbers as CSV.
const GLYPHS = {
  circle: "M11 7a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  square: "M11.5 3.5h7v7h-7z",
  "triangle-up": "M15 2l4.5 8h-9z",
  "triangle-down": "M15 12l4.5-8h-9z",
  cross: "M13.5 2.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
};

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function legendGlyph({ color, marker, look, hollow }) {
  const parts = [];
  if (look.line_width) {
    parts.push({ d: "M0 7h30", "stroke-width": look.line_width * PIXELS, "stroke-dasharray": dashes(look) || "none" });
  }
  if (look.marker_size) parts.push({ d: GLYPHS[marker], fill: hollow[0] ? "white" : color });
  if (!parts.length) parts.push({ d: "M0 1h30v12h-30z", fill: color, opacity: look.band_opacity, stroke: "none" });
  const paths = parts.map((attributes) => svgElement("path", attributes));
  return svgElement("svg", { width: 30, height: 14, stroke: color, "aria-hidden": true }, ...paths);
}

function wrapped(text, size, width) {
  const lines = [];
  for (const word of text.split(" ").filter(Boolean)) {
    if (lines.length && textWidth(`${lines.at(-1)} ${word}`, size) <= width) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

async function downloadFigure(name, title, chart, plots, hidden) {
  const MARGIN = 14, nColumns = Math.min(plots.length, 2);
  const isMatrix = plots[0].classList.contains("matrix");
  const [width, height] = isMatrix ? [820, 780] : [nColumns > 1 ? 480 : 620, 360];
  const whole = nColumns * width, parts = [];
  let top = MARGIN;
  const text = (line, x, y, size, weight) => svgElement("text", { x, y, "font-size": size, "font-weight": weight }, line);
  const write = (paragraph, size, weight) => wrapped(paragraph, size, whole).forEach((line) => {
    parts.push(text(line, MARGIN, top + size, size, weight));
    top += 1.45 * size;
  });

  write(title, 16, "bold");
  let left = 0;
  for (const entry of chart.legend.filter(({ name }) => !hidden.has(name))) {
    const room = 48 + textWidth(entry.name, 12);
    if (left && left + room > whole) [left, top] = [0, top + 20];
    const transform = `translate(${MARGIN + left} ${top + 4})`;
    parts.push(svgElement("g", { transform }, legendGlyph(entry), text(entry.name, 35, 11, 12, "normal")));
    left += room;
  }
  top += left ? 28 : 4;
  for (const [index, plot] of plots.entries()) {
    const [x, y] = [MARGIN + (index % nColumns) * width, top + Math.floor(index / nColumns) * (height + 24)];
    const source = await Plotly.toImage(plot, { format: "svg", width, height, imageDataOnly: true });
    const image = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    parts.push(text(chart.panels[index].title, x, y + 14, 13, "bold"));
    parts.push(svgElement("g", { transform: `translate(${x} ${y + 20})` }, image));
  }
  top += Math.ceil(plots.length / nColumns) * (height + 24);
  write(chart.caption, 12, "normal");

  const size = { width: whole + 2 * MARGIN, height: Math.ceil(top + MARGIN) };
  const style = { viewBox: `0 0 ${size.width} ${size.height}`, "font-family": FONT.family, fill: FONT.color };
  const figure = svgElement("svg", { ...size, ...style }, svgElement("rect", { ...size, fill: "white" }), ...parts);
  download(name, "svg", "image/svg+xml", new XMLSerializer().serializeToString(figure));
}

function downloadNumbers(name, chart) {
  const heading = ["panel", "series", "x_axis", "x", "value", "low", "high", "note"];
  downloadCsv(name, [heading, ...chart.panels.flatMap(panelPoints).map(({ fields }) => fields)]);
}
