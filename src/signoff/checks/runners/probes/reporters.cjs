// Loaded into every Node process of a check. Jest and Vitest take no options from the environment,
// so this asks them for a JSON report beside their usual output.
const path = require("path");

const program = (process.argv[1] || "").replace(/\\/g, "/");
const report = (runner) => path.join(__dirname, `${runner}-${process.pid}-${Date.now()}.json`);
const given = (flag) => process.argv.some((argument) => argument.startsWith(flag));
const add = (...flags) => {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
};

// The wrapper of `node` takes its folder off PATH. The scripts that npm starts need it again.
if (process.env.SIGNOFF_WRAPPERS) {
  process.env.PATH = process.env.SIGNOFF_WRAPPERS + path.delimiter + process.env.PATH;
  delete process.env.SIGNOFF_WRAPPERS;
}

if (!process.env.JEST_WORKER_ID && !process.env.VITEST_WORKER_ID) {
  if (/\/(jest(\.js)?|react-scripts\/scripts\/test(\.js)?)$/.test(program)) {
    add("--json", `--outputFile=${report("jest")}`);
  } else if (/\/vitest(\.mjs)?$/.test(program) && !given("--outputFile=")) {
    if (!given("--reporter")) add("--reporter=default");
    add("--reporter=json", `--outputFile.json=${report("vitest")}`);
  }
}
