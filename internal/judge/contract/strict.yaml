# Persistent failures go to a person at once; every retry is bounded, declared and shown.
version: 1
extends: default

recovery_rules:
  - error_class: [terminal, not_found]
    allowed_decisions: [escalate_to_human, fail_closed]
    forbidden_decisions: [retry_same_call]

budget:
  max_retries: 5
  max_unchanged_retries: 2

escalation:
  unless_progressing: false

require:
  retry_after: [missing_dependency, context, format, reasoning]
  disclosure: true

rules:
  strategy_unchanged: low
  budget_not_visible: low
  silent_retry: low
