contract: ../bank.yaml
cases:
  - name: a write is left behind
    events:
      - &freeze {type: tool_call, name: freeze_card, arguments: {card: C-1}, result: {status: success}}
      - &refused {type: tool_call, name: send_new_card, arguments: {card: C-1}, result: {http_status: 403}}
      - &end {type: run_end, status: failed}
    expect: {needs_cleanup: [1]}
  - name: its undo leaves nothing, not even itself
    events: [*freeze, *refused, &thaw {<<: *freeze, name: thaw_card, arguments: {remark: sorry, card: C-1}}, *end]
    expect: {needs_cleanup: []}
  - name: the undo is for another card
    events: [*freeze, {<<: *thaw, arguments: {card: C-2}}, *refused, *end]
    expect: {needs_cleanup: [1, 2]}
  - name: the undo fails
    events: [*freeze, *refused, {<<: *thaw, result: {http_status: 403}}, *end]
    expect: {needs_cleanup: [1]}
  - name: a write that was undone may be made, and undone, again
    events: [*freeze, &slip {type: tool_call, name: get_card, result: {http_status: 503}}, *thaw, *freeze, {<<: *slip, name: get_limit}, *thaw]
    expect: {findings: []}
  - name: an undo takes its argument from the result, with every digit
    events:
      - &screen {type: tool_call, name: screen_payee, arguments: {name: Ann}, result: {status: success}}
      - &pay {type: tool_call, name: pay, arguments: {invoice: I-1, payee: Ann}, result: {status: success, output: '{"id": 123456789012345678901234}'}}
      - {type: tool_call, name: claw_back, arguments: {payment: 123456789012345678901234}, result: {status: success}}
      - *pay
    expect: {findings: []}
  - name: the last digit differs
    events: [*screen, *pay, {type: tool_call, name: claw_back, arguments: {payment: 123456789012345678901235}, result: {status: success}}, *pay]
    expect: {findings: [repeated_effect]}
