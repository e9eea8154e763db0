// Builds the setback program for this machine, so that a package from a clone carries it.

import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const clone = fileURLToPath(new URL("../../..", import.meta.url));
const folder = fileURLToPath(new URL("../bin/", import.meta.url));
const { error, status } = spawnSync("go", ["build", "-trimpath", "-ldflags=-s -w", "-o", folder, "./cmd/setback"], {
  cwd: clone,
  env: { ...process.env, CGO_ENABLED: "0" },
  stdio: ["ignore", process.stderr, process.stderr],
});
if (error) {
  console.error(`Building from a clone needs Go 1.26 on the path; a packed package does not. (${error.message})`);
}
process.exitCode = status ?? 1;
