# The contract of an imaginary parcel depot, which most cases use.
version: 1
tools:
  - match: buy_postage
    effect: irreversible
    identity: {arguments: [parcel_id], window: 1h}
    idempotency: {argument: request_key, retention: 10m}
    verify:
      tool: get_postage
      arguments: {parcel_id: args.parcel_id}
      occurred_when: result.state == "bought"
      not_occurred_when: result.state == "absent"
      settle_after: 5s
  - {match: get_pallet, effect: read, max_attempts: 2}
  - {match: get_sorter_job, effect: read, polls: true}
classes: {parcel_oversize: terminal}
classify:
  - {tool: match_address, when: result.score < 0.5, error_class: low_confidence_retrieval}
  - {tool: weigh_parcel, when: result.grams > 30000, error_class: parcel_oversize}
expected_failures:
  - {tool: get_hold, error_class: not_found}
recovery_rules:
  - {error_class: parcel_oversize, allowed_decisions: [escalate_to_human], severity: high}
fallback_rules:
  - from: get_live_tariff
    to: get_printed_tariff
    allowed_when: [tariff_unavailable]
    constraints: [final_answer_requires_source_disclosure, customer_facing_decision_forbidden]
  - {from: get_road_route, to: get_rail_route, after_failures: 2}
fail_closed_rules:
  - required_step: screen_customs
    on_failure: {allowed_decisions: [fail_closed, escalate_to_human]}
