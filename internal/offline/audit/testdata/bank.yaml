# The contract of an imaginary bank, whose tools have an order, previews, undos and fallbacks with other arguments.
version: 1
tools:
  - match: pay
    effect: irreversible
    read_when: args.confirm == false
    identity: {arguments: [invoice]}
    undo: {tool: claw_back, arguments: {payment: result.id}}
  - {match: pay_by_post, effect: irreversible}
  - {match: freeze_card, undo: {tool: thaw_card, arguments: {card: args.card}}}
  - {match: thaw_card, effect: write, ignore_arguments: [remark]}
  - {match: claw_back, effect: write}
  - {match: "wire_*", effect: write}
  - match: reserve_funds
    read_when: args.confirm == false
    verify: {tool: get_reserve, occurred_when: result.held, not_occurred_when: '!result.held'}
  - {match: screen_by_hand, effect: write}
  - {match: "screen_*", effect: read}
fallback_rules:
  - {from: pay, to: pay_by_post, after_failures: 1, arguments: {reference: args.invoice, to: args.payee, cents: args.amount * 100}}
  - {from: screen_payee, to: screen_offline, after_failures: 2, arguments: {who: args.name}}
  - {from: get_rate, to: fixing, after_failures: 1, arguments: {symbol: args.pair_id}, constraints: final_answer_requires_source_disclosure}
fail_closed_rules:
  - {required_step: [screen_payee, screen_by_hand], before: pay, arguments: {name: args.payee}}
  - {required_step: reserve_funds, before: "wire_*"}
  - {required_step: "make audit", before: "bankctl release *", severity: high}
eligibility:
  tools:
    - {tool: get_statement, error_class: permission_denied, eligible: true}
    - {tool: "get_legacy_*", error_class: transient, eligible: false}
    - {command: "bankctl ping *", eligible: false}
