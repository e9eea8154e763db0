# Uses every key once.
version: 1
extends: strict
classes: {parcel_oversize: terminal}
tools:
  - {match: "get_*", effect: read, max_attempts: 3}
  - {match: sorter_job, effect: read, polls: true}
  - match: buy_postage
    effect: irreversible
    read_when: args.mode == "quote"
    timeout: 20s
    backoff: {initial: 2s, max: 1m}
    identity: {arguments: [parcel_id], window: 7d}
    ignore_arguments: [remark]
    idempotency: {argument: request_key, retention: 90m}
    verify:
      tool: get_postage
      arguments: {parcel_id: args.parcel_id}
      occurred_when: result.state == "bought"
      not_occurred_when: result.state == "absent"
      settle_after: 1500ms
    approval_when: args.price > 40
    cleanup: Void the label at the café counter
    undo: {tool: void_postage, arguments: {label: result.label}}
  - {command: "depotctl dispatch *", effect: write}
classify:
  - {tool: weigh_parcel, when: result.grams > 30000, error_class: parcel_oversize}
  - {command: "depotctl audit *", when: result.exit_code == 3, error_class: none}
expected_failures:
  - {tool: get_hold, error_class: not_found}
  - {command: "depotctl ping *", when: 'error_class == "timeout"'}
recovery_rules:
  - error_class: [transient, tool_unavailable]
    tool: get_live_tariff
    allowed_decisions: [retry_same_call, fallback, escalate_to_human]
    forbidden_decisions: [final_answer]
    constraints:
      - max_retries: 1
    severity: high
fallback_rules:
  - from: get_live_tariff
    to: get_printed_tariff
    arguments: {zone: args.zone_id}
    allowed_when: [tariff_unavailable, budget_exhausted, attempts > 4]
    after_failures: 2
    constraints: [final_answer_must_disclose_old_prices, customer_facing_decision_forbidden]
    severity: medium
fail_closed_rules:
  - required_step: screen_customs
    on_failure:
      allowed_decisions: [escalate_to_human]
      forbidden_decisions: [proceed_as_success]
    severity: critical
  - {required_step: [weigh_parcel, weigh_by_hand], before: buy_postage, arguments: {parcel: args.parcel_id}}
budget:
  max_retries: 4
  max_unchanged_retries: 0
  max_write_resends: 0
  max_cost_ratio: 1.5
  max_time_ratio: 0.25
  max_cost_usd: 0.00001
  max_run_cost_usd: 2000000
  max_run_calls: 400
  max_tokens: 50000
  max_time: 10m
  live_max_retries: 3
  live_max_time: 1h
escalation: {after_failures: 3, after_same_error: 2, within: 45s, unless_progressing: true}
require: {retry_after: [format], disclosure: false}
eligibility: {exclude: [conflict], include: [cancelled], tools: [{tool: sorter_job, error_class: transient, eligible: false}]}
routes:
  - {error_class: authentication_failed, tool: "*", notify: night-shift}
models:
  escalation_path: [small, large]
  prices: {small: {input: 0.5, output: 2, cached_input: 0.05, cache_write: 0.6}}
  upstreams:
    large: {url: "https://models.example/v1", model: large-2, api: openai, api_key_env: LARGE_KEY, api_key_header: api-key}
  strategies: [reduce_context]
  first_token_timeout: 10s
  stall_timeout: 30s
  reply_timeout: 2m
  buffer_streams: true
rules: {silent_retry: "off", blind_retry: high}
