tools:
  - {match: check_policy, effect: read}
  - match: cancel_order
    effect: write
    cleanup: Reopen the order
    undo: {tool: reopen_order, arguments: {order: args.order}}
  - {match: reopen_order, effect: write}
  - {match: refund, effect: irreversible, approval_when: args.amount > 500}
  - {match: notify_customer, effect: write}
classify:
  - {tool: check_policy, when: 'string(result.output).contains("unclear")', error_class: policy_ambiguous}
  - {tool: refund, when: 'string(result.output).contains("Which card")', error_class: missing_information, effect: not_occurred}
fail_closed_rules:
  - required_step: check_policy
budget: {max_run_cost_usd: 100}
models:
  prices: {clerk: {input: 1000000, output: 0}}
