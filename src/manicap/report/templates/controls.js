// What charts and tables share: elements, text, numbers and downloads.
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2530" };
// The pixels that fit across both A4 and Letter, within the margins that page.css sets.
const PAGE_WIDTH = 696;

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

const ruler = document.createElement("canvas").getContext("2d");
// In bold, which is the most that a text needs.
function textWidth(text, size) {
  ruler.font = `bold ${size}px ${FONT.family}`;
  return ruler.measureText(text).width;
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
