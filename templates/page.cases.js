// The list of cases: its filters, its order and its pages.

const PAGE_SIZE = 50;
const LONG_ID = 120;
const EPSILON = 1e-9;
const STATUSES = ["errored", "worse", "flagged", "better", "new", "removed", "same", "scored"];
const FACETS = { status: "All statuses", category: "All categories", variant: "All variants" };
const CONTROLS = ["search", "only", ...Object.keys(FACETS), "sort"];

const byName = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = {
  "": (a, b) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status) || a.merit - b.merit,
  best: (a, b) => (a.status === "errored") - (b.status === "errored") || b.merit - a.merit,
  id: (a, b) => byName(a.subject.id, b.subject.id),
};

const listing = { suite: null, signs: null, all: [], groups: new Map(), matching: [], page: 0 };

function readCases(suite) {
  const signs = new Map(suite.metrics.map((metric) => [metric.name, metric.sign]));
  const cases = suite.cases.map(([id, category, tags, given]) => ({ id, category, tags, given }));
  const all = suite.answers.map(([at, variant, repeat, status, remark, lead, differences, errors, scored]) => {
    const scores = scored.map(([metric, base, head, base_reason, head_reason]) => ({ metric, base, head, base_reason, head_reason }));
    // Its deltas, or with no base its scores.
    let merit = 0;
    for (const { metric, base, head } of scores) if (head !== null) merit += (signs.get(metric) ?? 1) * (head - (base ?? 0));
    const subject = cases[at];
    return { subject, category: subject.category, variant, repeat, status, remark, lead, differences, errors, scores, merit };
  });
  // A group has one row for each of its keys: the worst that the other filters leave.
  const group = (name, keys, keyOf) => ({ name, keys: new Set(keys), keyOf });
  const groups = new Map([
    ...suite.findings.map(({ cases }, at) => [`${at + 1}`, group(`Cases of finding ${at + 1}`, cases, (a) => a.subject.id)]),
    ["changed", group("Changed answers, same scores", suite.changed.map((key) => key.join("\n")), (a) => [a.subject.id, a.variant].join("\n"))],
  ]);
  for (const [value, each] of groups) {
    each.size = within(each, all).length;
    if (!each.size) groups.delete(value);
  }
  Object.assign(listing, { suite, signs, groups, all: all.sort(ORDERS[""]) });
  byId("cases").hidden = !all.length;
}

function within(group, answers) {
  if (!group) return answers;
  const left = new Set(group.keys);
  return answers.filter((answer) => left.delete(group.keyOf(answer)));
}

const chosen = () => Object.fromEntries(CONTROLS.map((id) => [id, byId(id).value]));

// Sets the controls and the list. What `wanted` leaves out, or names though the suite lacks it, is cleared.
function showCases(wanted = {}, page = 0, open = []) {
  const { all, groups } = listing, group = groups.get(wanted.only), search = wanted.search ?? "";
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const found = all.filter((answer) => words.every((word) => (answer.text ??= searchText(answer)).includes(word)));
  const facets = Object.keys(FACETS).filter((field) => wanted[field] && all.some((answer) => answer[field] === wanted[field]));
  const passing = (but) => found.filter((answer) => facets.every((field) => field === but || answer[field] === wanted[field]));

  // An option's count is the number of rows that choosing it gives.
  for (const [field, any] of Object.entries(FACETS)) {
    const byValue = new Map(all.map((answer) => [answer[field], []]));
    for (const answer of passing(field)) byValue.get(answer[field]).push(answer);
    const values = [...byValue.keys()].filter(Boolean);
    if (field !== "status") values.sort(byName);
    offer(field, any, values.map((value) => [value, value, within(group, byValue.get(value)).length]), wanted[field]);
  }
  const left = passing();
  offer("only", "All cases", [...groups].map(([value, each]) => [value, each.name, within(each, left).length]), wanted.only);
  if (byId("search").value !== search) byId("search").value = search;
  byId("sort").value = Object.hasOwn(ORDERS, wanted.sort) ? wanted.sort : "";
  listing.matching = [...within(group, left)].sort(ORDERS[byId("sort").value]);
  turnTo(page, open);
}

function offer(id, any, choices, wanted) {
  const options = choices.map(([value, name, count]) =>
    new Option(`${visible(name)} (${count.toLocaleString("en")})`, value, false, value === wanted));
  const menu = fill(byId(id), new Option(any, ""), options);
  menu.hidden = !options.length;
  menu.classList.toggle("active", menu.value !== "");
}

function turnTo(wanted, open = []) {
  const total = listing.matching.length;
  listing.page = Math.max(Math.min(wanted, Math.ceil(total / PAGE_SIZE) - 1), 0);
  const from = listing.page * PAGE_SIZE, to = Math.min(from + PAGE_SIZE, total);
  fill(byId("list"), listing.matching.slice(from, to).map((answer) => {
    const key = JSON.stringify([answer.subject.id, answer.variant, answer.repeat]);
    return Object.assign(folded("case", caseLine(answer), () => caseView(answer), open.includes(key)), { key });
  }));
  const [first, last, all] = [from + 1, to, total].map((count) => count.toLocaleString("en"));
  fill(byId("count"), total ? `${first} to ${last} of ${all}` : "No case matches");
  // Not `disabled`, which would drop the keyboard's place.
  byId("previous").setAttribute("aria-disabled", from === 0);
  byId("next").setAttribute("aria-disabled", to === total);
}

const rounded = (value) => (value === null ? "" : value && Math.abs(value) < 0.01 ? value.toPrecision(2) : value.toFixed(3));

function moveOf({ metric, base, head }) {
  const gain = base === null || head === null ? 0 : (head - base) * (listing.signs.get(metric) ?? 1);
  return gain > EPSILON ? "better" : gain < -EPSILON ? "worse" : "";
}

function caseLine(answer) {
  const { id, given } = answer.subject;
  const where = [answer.variant, listing.suite.repeated && `repeat ${answer.repeat + 1}`, answer.category].filter(Boolean);
  return [
    element("span", "", badge(answer.status)),
    element("span", "name",
      foreign("b", "", id.length > LONG_ID ? `${id.slice(0, LONG_ID / 2)}…${id.slice(-LONG_ID / 2)}` : id),
      element("small", "muted", where.map((part, at) => [at > 0 && " · ", element("bdi", "", part)]))),
    foreign("span", "asked", given.find(([label]) => label === "input")?.[1].slice(0, 200)),
    element("span", "moves muted", movesOf(answer)),
  ];
}

// `lead` is the score that gave the case its status, as means over the repeats. Then comes this answer's own.
function movesOf({ lead, scores }) {
  const arrow = (score) => element("span", `toned ${moveOf(score)}`, `${rounded(score.base)} → ${rounded(score.head)}`);
  const moved = scores.filter(moveOf);
  if (!lead) {
    const shown = moved.length ? moved.slice(0, 1) : scores.filter((score) => score.head !== null).slice(0, 2);
    return shown.map((score) => element("span", "", `${score.metric} `, moveOf(score) ? arrow(score) : rounded(score.head)));
  }
  const [metric, base, head] = lead, own = scores.find((score) => score.metric === metric);
  const others = ["worse", "better"].map((move) => {
    const count = moved.filter((score) => score !== own && moveOf(score) === move).length;
    return count > 0 && `${counted(count, "other")} ${move}`;
  });
  const besides = [listing.suite.repeated && own && own.head !== null && `this repeat ${rounded(own.head)}`, ...others];
  return [element("span", "", `${metric} `, arrow({ metric, base, head })), element("small", "", besides.filter(Boolean).join(" · "))];
}
