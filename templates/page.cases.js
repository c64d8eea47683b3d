// The list of cases: its filters, its pages, and one case in full.

const PAGE_SIZE = 50;
const STATUSES = ["errored", "worse", "flagged", "better", "new", "removed", "same", "scored"];
const FILTERS = { status: "All statuses", category: "All categories", variant: "All variants" };
const EPSILON = 1e-9;

const view = { suite: null, all: [], matching: [], page: 0, only: null };

function showCases(suite, fields) {
  const signs = new Map(suite.metrics.map((metric) => [metric.name, metric.sign]));
  const all = suite.answers.map((values) => {
    const answer = {};
    fields.forEach((field, at) => (answer[field] = values[at]));
    // Within a status the worst come first: by their deltas, or with no base by their scores.
    answer.merit = 0;
    for (const [metric, head] of Object.entries(answer.head_scores)) {
      answer.merit += (signs.get(metric) ?? 1) * (head - (scoreOf(answer.base_scores, metric) ?? 0));
    }
    return answer;
  });
  all.sort((a, b) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status) || a.merit - b.merit);
  Object.assign(view, { suite, signs, all });

  for (const [field, any] of Object.entries(FILTERS)) {
    const counts = new Map();
    for (const { [field]: value } of all) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
    const values = field === "status" ? [...counts.keys()] : [...counts.keys()].sort();
    const options = values.map((value) => new Option(`${visible(value)} (${counts.get(value).toLocaleString("en")})`, value));
    fill(byId(field), new Option(any, ""), options).hidden = !options.length;
  }
  byId("cases").hidden = !all.length;
  reset();
}

// Clears the filters. `only` is a list of ids, such as a finding's.
function reset(only) {
  for (const id of ["search", ...Object.keys(FILTERS)]) byId(id).value = "";
  view.only = only ? new Set(only) : null;
  filter();
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(FILTERS).map((field) => [field, byId(field).value]).filter(([, value]) => value);
  view.matching = view.all.filter((answer) =>
    (!view.only || view.only.has(answer.case)) &&
    chosen.every(([field, value]) => answer[field] === value) &&
    words.every((word) => searchText(answer).includes(word)));
  turnTo(0);
}

function searchText(a) {
  return (a.text ??= [
    a.case, a.category, a.variant, ...a.tags, a.input, a.expected, a.base_output, a.head_output, a.base_error,
    a.head_error, a.base_context, a.head_context, ...Object.values(a.base_notes ?? {}), ...Object.values(a.head_notes ?? {}),
  ].join("\n").toLowerCase());
}

function turnTo(page) {
  const total = view.matching.length, from = page * PAGE_SIZE, to = Math.min(from + PAGE_SIZE, total);
  if (page < 0 || (page > 0 && from >= total)) return;
  view.page = page;
  fill(byId("list"), view.matching.slice(from, to).map((answer) => folded("case", caseLine(answer), () => caseDetail(answer))));
  const [first, last, all] = [from + 1, to, total].map((count) => count.toLocaleString("en"));
  fill(byId("count"), total ? `${first} to ${last} of ${all}` : "No case matches", view.only && ", in one finding");
  // Not `disabled`, which would drop the keyboard's place.
  byId("previous").setAttribute("aria-disabled", page === 0);
  byId("next").setAttribute("aria-disabled", to === total);
}

const scoreOf = (scores, metric) => (scores && Object.hasOwn(scores, metric) ? scores[metric] : null);
const rounded = (value) => (value === null ? "" : value && Math.abs(value) < 0.01 ? value.toPrecision(2) : value.toFixed(3));

function scoresOf(answer) {
  const names = Object.keys({ ...answer.head_scores, ...answer.base_scores, ...answer.head_notes, ...answer.base_notes });
  return names.map((metric) => {
    const base = scoreOf(answer.base_scores, metric), head = scoreOf(answer.head_scores, metric);
    const gain = base === null || head === null ? 0 : (head - base) * (view.signs.get(metric) ?? 1);
    return { metric, base, head, move: gain > EPSILON ? "better" : gain < -EPSILON ? "worse" : "" };
  });
}

function caseLine(answer) {
  const scores = scoresOf(answer), moved = scores.filter((score) => score.move);
  const shown = (moved.length ? moved : scores.filter((score) => score.head !== null)).slice(0, moved.length ? 1 : 2);
  const where = [answer.variant, answer.category, answer.repeat > 0 && `repeat ${answer.repeat + 1}`].filter(Boolean);
  return [
    element("span", "", badge(answer.status)),
    element("span", "", element("b", "", answer.case), element("span", "muted", where.map((part) => ` · ${part}`))),
    element("span", "", answer.input?.slice(0, 200)),
    element("span", "moves muted", shown.map(({ metric, base, head, move }) =>
      element("span", "", `${metric} `, move ? element("span", `toned ${move}`, `${rounded(base)} → ${rounded(head)}`) : rounded(head))),
      moved.length > 1 && ` and ${moved.length - 1} more`),
  ];
}

function caseDetail(answer) {
  const block = (label, content) => content !== null && element("div", "", element("h3", "", label), element("pre", "", content));
  const sides = (...blocks) => blocks.some(Boolean) && element("div", "sides", blocks);
  const both = (noun, before, after) => {
    const texts = [before, after].map(indented);
    const [base, head] = texts.includes(null) ? texts : wordDiff(...texts);
    const same = before === after ? ", the same" : "";
    return sides(block(`Base ${noun}`, base), block(`Head ${noun}${same}`, head));
  };
  return element("div", "detail",
    sides(block("Input", indented(answer.input)), block("Expected", indented(answer.expected))),
    both("output", answer.base_output, answer.head_output),
    view.suite.blessed && element("p", "muted", "The baseline keeps scores, but no outputs."),
    sides(block("Base error", answer.base_error), block("Head error", answer.head_error)),
    both("context", answer.base_context, answer.head_context),
    table(scoresOf(answer), [
      ["Metric", "", (score) => score.metric],
      ["Base", "number", (score) => rounded(score.base)],
      ["Head", "number", ({ head, move }) => head !== null && element("span", move && `toned ${move}`, rounded(head))],
      ["Reason on the base", "why muted", (score) => scoreOf(answer.base_notes, score.metric)],
      ["Reason on the head", "why", (score) => scoreOf(answer.head_notes, score.metric)],
    ]),
    element("p", "muted", "Case ", element("code", "", answer.case), answer.tags.map((tag) => ` · ${tag}`)));
}

// Compact JSON, laid out on lines. A text that would not come back the same, as with a 64-bit number, stays as it is.
function indented(text) {
  try {
    const value = JSON.parse(text);
    return value && typeof value === "object" && JSON.stringify(value) === text ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}
