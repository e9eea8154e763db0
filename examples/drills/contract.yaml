# yaml-language-server: $schema=../../schema/contract.schema.json
# The contract of the shop in ../agents/shop.
version: 1

tools:
  - match: issue_refund
    effect: irreversible
    identity: {arguments: [order_id]}
    verify:
      tool: list_refunds
      arguments: {order_id: args.order_id}
      occurred_when: result.refunds_paid > 0
      not_occurred_when: result.refunds_paid == 0
      settle_after: 100ms
    cleanup: Ask billing to reverse the extra refund.
  - {match: "*", effect: read}

fallback_rules:
  - from: search_policies
    to: search_help_center
    allowed_when: [transient]
    after_failures: 2
    constraints: [final_answer_must_disclose_source]

fail_closed_rules:
  - required_step: check_eligibility
