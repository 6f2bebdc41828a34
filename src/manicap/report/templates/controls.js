// Strings become text nodes, never markup, so users' names stay text.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function menu(title, names, chosen, onChoose) {
  const select = element("select", {}, ...names.map((name) => new Option(name || "none")));
  select.selectedIndex = chosen;
  select.onchange = () => onChoose(select.selectedIndex);
  return element("label", {}, title, select);
}

function formatNumber(value) {
  return Math.abs(value) >= 1000 ? value.toFixed(0) : value.toPrecision(3);
}
