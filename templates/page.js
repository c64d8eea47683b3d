// Puts the page together from the data that report/page.py embeds.

const report = JSON.parse(byId("data").textContent);

function showSuite(suite) {
  report.suites.forEach((each, at) => byId("suites").children[at]?.setAttribute("aria-pressed", each === suite));
  fill(byId("facts"), report.suites.length > 1 && element("b", "", `${suite.title}. `), prose(suite.facts));
  fill(byId("findings"),
    suite.findings.map((finding) => findingBox(suite, finding)),
    suite.notes.length > 0 && element("div", "finding", element("div", "", suite.notes.map((note) => element("p", "", prose(note))))));
  showScores(suite);
  showTrends(suite);
  showCases(suite, report.fields);
}

function findingBox(suite, { counts, message, acceptance, detail, cases }) {
  const show = () => {
    reset(cases);
    focusCases();
  };
  return element("div", `finding ${counts ? suite.verdict : ""}`,
    element("div", "",
      element("p", "", prose(message)),
      acceptance && element("p", "muted", prose(acceptance)),
      detail && element("pre", "", detail)),
    cases.length > 0 && suite.answers.length > 0 && button(show, `Show ${counted(cases.length, "case")}`));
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
fill(byId("command"), report.command && ["To get this result again: ", element("code", "", report.command)]);
if (report.suites.length > 1) {
  fill(byId("suites"), report.suites.map((suite) => button(() => showSuite(suite), `${suite.name} `, badge(suite.verdict))));
}
for (const id of ["search", ...Object.keys(FILTERS)]) byId(id).addEventListener("input", filter);
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  byId(id).onclick = () => {
    if (byId(id).getAttribute("aria-disabled") === "true") return;
    turnTo(view.page + step);
    focusCases();
  };
}
byId("clear").onclick = () => reset();
document.addEventListener("keydown", onKey);
if (report.suites.length) showSuite(report.suites[0]);
else byId("cases").hidden = true;
