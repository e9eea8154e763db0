"""Makes one guarded call, with no run."""

import setback

print(setback.tool(name="pay", effect="write")(lambda: 6 * 7)())
