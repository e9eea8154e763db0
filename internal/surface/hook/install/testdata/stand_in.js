// Logs its input, and then does what the file "answer" says.
const fs = require("node:fs");

fs.appendFileSync("log", `${fs.readFileSync(0, "utf8")}\n`);
const { output, exit } = JSON.parse(fs.readFileSync("answer", "utf8"));
fs.writeSync(1, output);
process.exit(exit);
