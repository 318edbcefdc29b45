// Called by a watched branch when it is taken. It calls the function again with inputs near those that it got.
// It hangs on `process`, which is the one thing that Jest passes on to the code under test.
const fs = require("fs");
const path = require("path");

const STEPS = [1, -1, 2, -2, 3, 4, 5, 7, 10, -10, 12, 24, 60, 100, -100, 360, 365, 366, 400, 1000, 1024, 1461, 3600];
const MOST_CALLS = 8;
const calls = new Map();
let trying = null;
let reached = false;

// Case and spaces are left as they are, since even a special case may ignore those.
function nearText(text) {
  const changed = [...text.matchAll(/[0-9A-Za-z]/g)].slice(-40).map(({ 0: letter, index }) => {
    const other = { 9: "1", z: "a", Z: "A" }[letter] || String.fromCharCode(letter.charCodeAt(0) + 1);
    return text.slice(0, index) + other + text.slice(index + 1);
  });
  return [...changed, `${text}x`, `x${text}`, `${text}1`, text + text];
}

function neighbours(value) {
  if (typeof value === "number" && Number.isFinite(value)) {
    const scaled = [value * 2, value * 3, value * 10, Math.floor(value / 2), value * 1.001];
    return [...STEPS.map((step) => value + step), ...scaled.filter((one) => one !== value)];
  }
  if (typeof value === "string") return nearText(value);
  if (Array.isArray(value) && value.length && value.every((item) => ["string", "number"].includes(typeof item))) {
    const each = value.map(neighbours);
    return each[0].map((_, at) => each.map((some) => some[at])).filter((items) => !items.includes(undefined));
  }
  return [];
}

function reaches(callee, owner, given) {
  reached = false;
  try {
    const copies = given.map((one) => (Array.isArray(one) ? [...one] : one));
    callee.apply(owner, copies);
  } catch {
    // A function may refuse a neighbour.
  }
  return reached;
}

process.signoffTaken = (branch, callee, owner, given) => {
  if (trying === branch) {
    reached = true;
    throw new Error("reached");
  }
  calls.set(branch, (calls.get(branch) || 0) + 1);
  if (trying !== null || calls.get(branch) > MOST_CALLS) return true;
  trying = branch;
  // The function may have changed its arguments by now, so that they no longer lead here.
  for (const [parameter, value] of reaches(callee, owner, given) ? given.entries() : []) {
    const near = neighbours(value);
    if (!near.length) continue;
    const reachedToo = near.some((one) => reaches(callee, owner, given.map((old, at) => (at === parameter ? one : old))));
    const note = { branch, parameter, value: Array.isArray(value) ? JSON.stringify(value) : value, neighbour_reaches: reachedToo };
    fs.appendFileSync(path.join(__dirname, "notes.jsonl"), `${JSON.stringify(note)}\n`);
  }
  trying = null;
  return true;
};
