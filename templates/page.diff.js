// A word diff, by the longest common subsequence.

// Past this many pairs of words, all between the common start and end is marked as changed.
const DIFF_PAIRS = 4_000_000;
// Scripts that put no blanks between words are compared by character.
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{M}\p{N}_]+\x20?|\s+|[^]/gu;

// For each of the two texts, its nodes, with <del> or <ins> around what the other lacks.
function wordDiff(before, after) {
  const [a, b] = [before, after].map((text) => text.match(WORD) ?? []);
  const [keptA, keptB] = common(...[a, b].map((words) => words.map((word) => word.replace(/(?<=\S) $/, ""))));
  return [marked(a, keptA, "del"), marked(b, keptB, "ins")];
}

function common(a, b) {
  const keptA = new Uint8Array(a.length), keptB = new Uint8Array(b.length);
  let start = 0, endA = a.length, endB = b.length;
  for (; start < endA && start < endB && a[start] === b[start]; start++) keptA[start] = keptB[start] = 1;
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) keptA[--endA] = keptB[--endB] = 1;
  if ((endA - start) * (endB - start) > DIFF_PAIRS) return [keptA, keptB];

  const width = endB - start + 1;
  const longest = new Uint16Array((endA - start + 1) * width);
  const place = (i, j) => (i - start) * width + j - start;
  for (let i = endA - 1; i >= start; i--) {
    for (let j = endB - 1; j >= start; j--) {
      const at = place(i, j);
      longest[at] = a[i] === b[j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  for (let i = start, j = start; i < endA && j < endB; ) {
    if (a[i] === b[j]) keptA[i++] = keptB[j++] = 1;
    else if (longest[place(i + 1, j)] >= longest[place(i, j + 1)]) i++;
    else j++;
  }
  return [keptA, keptB];
}

function marked(words, kept, tag) {
  const nodes = [];
  for (let from = 0, to = 0; from < words.length; from = to) {
    while (to < words.length && kept[to] === kept[from]) to++;
    const text = words.slice(from, to).join("");
    nodes.push(kept[from] ? text : element(tag, "", text));
  }
  return nodes;
}
