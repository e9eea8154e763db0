// Makes one guarded call, with no run.

import { tool } from "setback";

console.log(await tool("pay", () => 6 * 7, { effect: "write" })());
