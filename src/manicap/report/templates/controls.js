// What charts and tables share: elements, numbers and downloads.

// Strings become text nodes, never markup, so users' names stay text.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (text, onclick) => element("button", { className: "action", onclick }, text);

function menu(title, names, chosen, onChoose) {
  const select = element("select", {}, ...names.map((name) => new Option(name || "none")));
  select.selectedIndex = chosen;
  select.onchange = () => onChoose(select.selectedIndex);
  return element("label", {}, title, select);
}

// The same digits as the sentences have.
function formatNumber(value) {
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "";
  if (Math.abs(value) >= 100) return Math.round(value).toLocaleString("en");
  return value !== 0 && Math.abs(value) < 1e-4 ? value.toExponential(2) : value.toPrecision(3);
}

function download(name, ending, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: `${name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80)}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// As in results.csv, an apostrophe keeps a spreadsheet from running text.
function downloadCsv(name, rows) {
  const field = (value) => {
    if (typeof value !== "string") return value === null || Number.isNaN(value) ? "" : value;
    return `"${/^\s*[=+\-@']/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
  };
  download(name, "csv", "text/csv", rows.map((row) => `${row.map(field).join(",")}\n`).join(""));
}

document.getElementById("copy").onclick = async ({ target }) => {
  const text = document.getElementById("methods-text");
  // The text stays selected, so that it can be copied by hand where the browser refuses.
  getSelection().selectAllChildren(text);
  await navigator.clipboard.writeText(text.innerText);
  target.textContent = "Copied";
};
