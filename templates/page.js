// Puts the page together from the data that report/page.py embeds.

const report = JSON.parse(byId("data").textContent);

function showSuite(suite) {
  report.suites.forEach((each, at) => byId("suites").children[at]?.setAttribute("aria-pressed", each === suite));
  fill(byId("facts"), report.suites.length > 1 && element("b", "", `${suite.title}. `), prose(suite.facts));
  readCases(suite);
  fill(byId("findings"),
    suite.findings.map((finding, at) => findingBox(suite, finding, `${at + 1}`)),
    listing.groups.has("changed") && element("div", "finding",
      element("div", "", "Some answers changed, though their scores did not."), groupButton("changed", "answer")),
    suite.notes.length > 0 && element("div", "finding", element("div", "", suite.notes.map((note) => element("p", "", prose(note))))));
  showScores(suite);
  showTrends(suite);
}

function findingBox(suite, { counts, message, acceptance, causes, detail }, number) {
  const side = (line) => ({ "-": "base", "+": "head" })[line[0]] ?? "";
  return element("div", `finding ${counts ? suite.verdict : ""}`,
    element("div", "",
      element("p", "", suite.findings.length > 1 && element("b", "", `${number}. `), prose(message)),
      acceptance && element("p", "muted", prose(acceptance)),
      causes.map(([sentence, diff]) => [
        element("p", "cause", prose(sentence)),
        diff && element("pre", "hunk", diff.split("\n").map((line) => element("div", side(line), line || " "))),
      ]),
      detail && element("pre", "", detail)),
    listing.groups.has(number) && groupButton(number, "case"));
}

function groupButton(only, noun) {
  return button(() => {
    change({ only });
    focusCases();
  }, `Show ${counted(listing.groups.get(only).size, noun)}`);
}

function change(wanted) {
  showCases(wanted);
  remember();
}

// The address holds the view after its #, so that a reload or a link gives it again.
function remember() {
  const suite = listing.suite === report.suites[0] ? "" : listing.suite.name;
  const open = [...byId("list").children].filter((line) => line.open).map((line) => ["open", line.key]);
  const parts = [...Object.entries({ suite, ...chosen(), page: listing.page && listing.page + 1 }), ...open];
  const hash = `${new URLSearchParams(parts.filter(([, value]) => value))}`;
  if (hash !== location.hash.slice(1)) history.replaceState(null, "", hash ? `#${hash}` : location.href.split("#")[0]);
}

function recall() {
  const parts = new URLSearchParams(location.hash.slice(1));
  showSuite(report.suites.find((suite) => suite.name === parts.get("suite")) ?? report.suites[0]);
  showCases(Object.fromEntries(parts), (parseInt(parts.get("page")) || 1) - 1, parts.getAll("open"));
  byId("list").querySelector(".case[open]")?.scrollIntoView();
}

function focusCases() {
  byId("cases").scrollIntoView();
  byId("list").querySelector("summary")?.focus({ preventScroll: true });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const line = event.target.matches(".case > summary") && event.target.parentElement;
  const step = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  let next;
  if (event.key === "/" && !event.target.matches("input")) next = byId("search");
  else if (event.key === "ArrowDown" && event.target.id === "search") next = byId("list").querySelector("summary");
  else if (line && step) next = line[step]?.firstElementChild;
  if (next) {
    event.preventDefault();
    next.focus();
  }
}

document.title = visible(report.title);
fill(byId("title"), report.title).className = report.verdict;
fill(byId("gaps"), report.gaps.map((sentence) => element("p", "", prose(sentence))));
fill(byId("command"), report.command && ["To get this result again: ", element("code", "", report.command)]);
if (report.suites.length > 1) {
  fill(byId("suites"), report.suites.map((suite) => button(() => (showSuite(suite), change({})), `${suite.name} `, badge(suite.verdict))));
}
for (const id of CONTROLS) byId(id).addEventListener("input", () => change(chosen()));
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  byId(id).onclick = () => {
    if (byId(id).getAttribute("aria-disabled") === "true") return;
    turnTo(listing.page + step);
    remember();
    focusCases();
  };
}
byId("clear").onclick = () => change({});
byId("list").addEventListener("toggle", remember, true);
document.addEventListener("keydown", onKey);
if (report.suites.length) {
  addEventListener("hashchange", recall);
  recall();
} else byId("cases").hidden = true;
