# A contract with tight limits on spending and on silence.
budget: {max_cost_usd: 0.05, max_tokens: 4000}
escalation: {within: 30s}
eligibility: {include: [permission_denied], exclude: [timeout]}
