// One case in full. What it shows is decided in report/view.py.

const LONG_EDIT = 80;
const SIDE_NAMES = { base: "Base", head: "Head", both: "Both sides" };

function caseView(answer) {
  const { subject, differences, errors, remark } = answer;
  return element("div", "detail",
    remark && element("p", "", remark),
    subject.given.length > 0 && element("dl", "given", subject.given.map(([label, value]) =>
      [element("dt", "", label), element("dd", "", foreign("pre", "", value))])),
    differences.map(differenceView),
    errors.map(([side, error]) => element("div", "", element("h3", "", `${SIDE_NAMES[side]} error`), foreign("pre", "", error))),
    answer.scores.length > 0 && table(answer.scores, [
      ["Metric", "", (score) => score.metric],
      ["Base", "number", (score) => rounded(score.base)],
      ["Head", "number", (score) => rounded(score.head)],
      ["", "", (score) => moveOf(score) && badge(moveOf(score))],
      ["Reason on the base", "why muted", (score) => score.base_reason && foreign("div", "", score.base_reason)],
      ["Reason on the head", "why", (score) => score.head_reason && foreign("div", "", score.head_reason)],
    ]),
    element("p", "muted", "Case ", element("code", "", subject.id), subject.tags.map((tag) => ` · ${tag}`)));
}

function differenceView([label, words, sides, lines, rankings]) {
  const edited = lines.some(([, pieces, side]) => side || pieces.some(isEdit));
  const title = sides === "both" ? label[0].toUpperCase() + label.slice(1) : `${SIDE_NAMES[sides]} ${label}`;
  const legend = edited && element("small", "legend", element("span", "base", "− base"), element("span", "head", "+ head"));
  return element("div", "difference",
    element("h3", "", title, legend),
    words && element("p", "words", words),
    lines.length > 0 && element("div", "lines", runs(lines).map((run) =>
      run[0][3] ? folded("fold", counted(run.length, "unchanged line"), () => element("div", "", run.map(lineView))) : run.map(lineView))),
    rankings.length > 0 && element("div", "sides", rankings.map(rankingView)));
}

// The lines in runs, each of folded ones or of the others.
function runs(lines) {
  const found = [];
  for (const line of lines) found.at(-1)?.[0][3] === line[3] ? found.at(-1).push(line) : found.push([line]);
  return found;
}

const isEdit = (piece) => piece?.[0] === "base" || piece?.[0] === "head";

function lineView([label, pieces, side]) {
  return element("div", `line ${side ?? ""}`, label && foreign("span", "label", label), foreign("div", "text", pieces.map(pieceView)));
}

function pieceView([kind, text], at, pieces) {
  if (kind === "same") return text;
  if (kind === "cut") return element("span", "cut", text);
  if (kind === "folded") {
    const fold = button(() => {
      const opened = Object.assign(element("span", "", text), { tabIndex: -1 });
      fold.replaceWith(opened);
      opened.focus({ preventScroll: true });
    }, counted([...text].length, "character"));
    return Object.assign(fold, { className: "fold", title: "Unfold", dir: "ltr" });
  }
  // A long stretch is hard to read when struck through, so it gets a block of its own.
  const long = pieces.slice(Math.max(at - 1, 0), at + 2).some((piece) => isEdit(piece) && piece[1].length > LONG_EDIT);
  return element(kind === "base" ? "del" : "ins", `${kind} ${long ? "block" : ""}`, text);
}

function rankingView([side, words, items]) {
  return element("div", "ranking",
    element("p", "", element("b", "", SIDE_NAMES[side]), ` · ${words}`),
    items.length > 0 && element("ol", "lines", items.map(([label, pieces, only, relevant], at) =>
      element("li", `line ${only ?? ""} ${relevant ? "relevant" : ""}`,
        element("span", "rank", `${at + 1}.`),
        element("div", "item",
          relevant && element("span", "badge new", "✓ relevant"),
          label && foreign("b", "", label),
          foreign("div", "text", pieces.map(pieceView)))))));
}

// All that a search looks through. Each side's text is whole, so that an edit splits no word.
function searchText({ subject, variant, differences, errors, scores }) {
  const lines = differences.flatMap(([, , , own, rankings]) => [...own, ...rankings.flatMap(([, , items]) => items)]);
  const without = (pieces, side) => pieces.map(([kind, text]) => (kind === side ? "" : text)).join("");
  return [
    subject.id, subject.category, variant, subject.tags, subject.given.map(([, value]) => value),
    lines.map(([label, pieces]) => [label, without(pieces, "base"), pieces.some(isEdit) ? without(pieces, "head") : ""]),
    errors.map(([, error]) => error), scores.map((score) => [score.base_reason, score.head_reason]),
  ].flat(2).join("\n").toLowerCase();
}
