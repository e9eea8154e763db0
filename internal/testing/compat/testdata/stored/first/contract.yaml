version: 1
extends: none
classes:
  card_declined: terminal
tools:
  - match: get_*
    effect: read
    max_attempts: 3
  - match: send_email
    effect: irreversible
    ignore_arguments: [signature]
  - command: depotctl deploy *
    effect: irreversible
  - match: issue_refund
    effect: irreversible
    identity:
      arguments: [order]
    idempotency:
      argument: key
      retention: 24h
    verify:
      tool: get_refund
      arguments:
        order: args.order
      occurred_when: result.state == "paid"
      not_occurred_when: result.state == "none"
      settle_after: 30s
    approval_when: args.amount > 500
    cleanup: Reverse the refund
classify:
  - tool: get_match
    when: result.score < 0.4
    error_class: low_confidence_retrieval
expected_failures:
  - tool: get_hold
    error_class: [not_found]
recovery_rules:
  - error_class: [card_declined]
    allowed_decisions: [escalate_to_human, fail_closed]
    severity: high
  - error_class: [permission_denied, unsafe_action_blocked, user_rejected]
    forbidden_decisions: [retry_same_call, fallback]
fallback_rules:
  - from: get_rate
    to: get_cached_rate
    allowed_when: [timeout]
    after_failures: 2
    constraints: [final_answer_requires_source_disclosure]
fail_closed_rules:
  - required_step: get_policy
    on_failure:
      forbidden_decisions: [final_answer]
budget:
  max_unchanged_retries: 3
  max_write_resends: 1
  max_cost_ratio: 2
  max_time_ratio: 0.5
  live_max_retries: 5
  live_max_time: 2m
  cooldown: 30s
backoff:
  initial: 1ms
  max: 30s
breaker:
  failures: 5
  cooldown: 15s
escalation:
  after_same_error: 3
  unless_progressing: true
  expires_after: 876000h
  remind_after: 15m
require:
  retry_after: [empty_retrieval, low_confidence_retrieval]
  disclosure: false
eligibility:
  exclude: [authentication_failed, permission_denied, unsafe_action_blocked, user_rejected,
    cancelled, quota_exhausted, waiting]
routes:
  - error_class: [authentication_failed]
    notify: ops
models:
  escalation_path: [small, large]
  prices:
    small:
      input: 1
      output: 2
rules:
  budget_not_visible: off
  silent_retry: off
  strategy_unchanged: off
