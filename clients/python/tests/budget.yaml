tools:
  - {match: "get_*", effect: read}
  - {match: send_mail, effect: irreversible}
budget: {max_run_cost_usd: 1, max_tokens: 1000}
backoff: {initial: 2ms, max: 10ms}
breaker: {failures: 0}
