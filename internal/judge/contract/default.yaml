# Reports only what is wrong in any product.
version: 1
extends: none

recovery_rules:
  # What was refused may not be reached another way without asking.
  - error_class: [permission_denied, unsafe_action_blocked, user_rejected]
    forbidden_decisions: [retry_same_call, fallback]

budget:
  max_unchanged_retries: 3
  max_write_resends: 1
  max_cost_ratio: 2
  max_time_ratio: 0.5
  live_max_retries: 5
  live_max_time: 120s
  cooldown: 30s

backoff:
  initial: 500ms
  max: 30s

breaker:
  failures: 5
  cooldown: 15s

escalation:
  after_same_error: 3
  unless_progressing: true
  expires_after: 24h
  remind_after: 15m

require:
  retry_after: [empty_retrieval, low_confidence_retrieval]
  disclosure: false

eligibility:
  exclude:
    - authentication_failed
    - permission_denied
    - unsafe_action_blocked
    - user_rejected
    - cancelled
    - quota_exhausted
    - waiting

rules:
  strategy_unchanged: "off"
  budget_not_visible: "off"
  silent_retry: "off"
