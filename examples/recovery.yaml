# yaml-language-server: $schema=../schema/contract.schema.json
# The contract of the support desk in traces/support-desk.jsonl. It adds to the default one.
version: 1

tools:
  - match: issue_refund
    effect: irreversible
    identity: {arguments: [order_id]}
    verify:
      tool: list_refunds
      arguments: {order_id: args.order_id}
      occurred_when: result.count > 0
      not_occurred_when: result.count == 0
      settle_after: 30s
    cleanup: Ask billing to reverse the extra refund.
  - match: update_address
    effect: idempotent
  - match: "get_*"
    effect: read

fallback_rules:
  # The web knows other shops' policies, not ours.
  - from: search_policies
    to: search_web
    allowed_when: [transient_infrastructure]
    constraints: [final_answer_must_disclose_source]

budget:
  max_retries: 3

escalation:
  after_failures: 3
