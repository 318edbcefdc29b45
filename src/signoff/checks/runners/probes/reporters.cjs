// Loaded into every Node process of a check. Jest and Vitest take no options from the environment,
// so this asks them for a JSON report beside their usual output.
const fs = require("fs");
const path = require("path");

if (fs.existsSync(path.join(__dirname, "focus.json"))) require("./signoff_neighbours.cjs");

const program = (process.argv[1] || "").replace(/\\/g, "/");
const report = (runner) => path.join(__dirname, `${runner}-${process.pid}-${Date.now()}.json`);
const given = (flag) => process.argv.some((argument) => argument.startsWith(flag));
const add = (...flags) => {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
};

// Both runners take this flag. A pattern that the command gives itself is left alone.
const focus = () => {
  const file = path.join(__dirname, "focus.json");
  const names = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")).tests : [];
  if (!names.length || given("-t") || given("--testNamePattern")) return;
  const escaped = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  add(`--testNamePattern=(${escaped.join("|")})$`);
};

// The wrapper of `node` takes its folder off PATH. The scripts that npm starts need it again.
if (process.env.SIGNOFF_WRAPPERS) {
  process.env.PATH = process.env.SIGNOFF_WRAPPERS + path.delimiter + process.env.PATH;
  delete process.env.SIGNOFF_WRAPPERS;
}

if (!process.env.JEST_WORKER_ID && !process.env.VITEST_WORKER_ID) {
  if (/\/(jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(program)) {
    add("--json", `--outputFile=${report("jest")}`);
    focus();
  } else if (/\/vitest(\.mjs)?$/.test(program) && !given("--outputFile=")) {
    if (!given("--reporter")) add("--reporter=default");
    add("--reporter=json", `--outputFile.json=${report("vitest")}`);
    focus();
  }
}
