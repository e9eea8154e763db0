version: 1
classes: {card_declined: terminal}
tools:
  - {match: "get_*", effect: read, max_attempts: 3}
  - {match: send_email, effect: irreversible, ignore_arguments: [signature]}
  - {command: "depotctl deploy *", effect: irreversible}
  - match: issue_refund
    effect: irreversible
    identity: {arguments: [order]}
    idempotency: {argument: key, retention: 24h}
    verify:
      tool: get_refund
      arguments: {order: args.order}
      occurred_when: result.state == "paid"
      not_occurred_when: result.state == "none"
      settle_after: 30s
    approval_when: args.amount > 500
    cleanup: Reverse the refund
classify: [{tool: get_match, when: result.score < 0.4, error_class: low_confidence_retrieval}]
expected_failures: [{tool: get_hold, error_class: not_found}]
recovery_rules: [{error_class: card_declined, allowed_decisions: [escalate_to_human, fail_closed], severity: high}]
fallback_rules: [{from: get_rate, to: get_cached_rate, allowed_when: [timeout], after_failures: 2, constraints: [final_answer_requires_source_disclosure]}]
fail_closed_rules: [{required_step: get_policy, on_failure: {forbidden_decisions: [final_answer]}}]
routes: [{error_class: authentication_failed, notify: ops}]
backoff: {initial: 1ms}
# The stored requests must still be open whenever the tests are run.
escalation: {expires_after: 36500d}
models: {escalation_path: [small, large], prices: {small: {input: 1, output: 2}}}
