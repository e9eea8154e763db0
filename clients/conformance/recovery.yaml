tools:
  - {match: get_slowly, effect: read, timeout: 1s, max_attempts: 2}
  - {match: "get_*", effect: read}
  - {match: book, effect: write, undo: {tool: unbook, arguments: {booking: result.id}}}
  - {match: unbook, effect: write}
  - {match: checkout, effect: idempotent}
  - {match: charge, effect: write, idempotency: {argument: key, retention: 24h}}
  - {match: send_mail, effect: irreversible}
  - match: refund
    effect: irreversible
    approval_when: args.amount > 500
    verify:
      tool: get_refund
      arguments: {order: args.order}
      occurred_when: result.state == "paid"
      not_occurred_when: result.state == "none"
      settle_after: 1ms
fallback_rules:
  - from: get_live_rate
    to: get_saved_rate
    after_failures: 1
    constraints: [final_answer_requires_source_disclosure]
models:
  escalation_path: [small, large]
  prices:
    dear: {input: 1000000, output: 0}
budget: {max_retries: 12, max_run_cost_usd: 1}
backoff: {initial: 2ms, max: 10ms}
breaker: {failures: 0}
