contract: strict
cases:
  - name: one argument is varied three times against one error
    events:
      - &one {type: tool_call, name: update_slot, arguments: {slot_id: S-1, hour: nine}, result: {http_status: 422, error: invalid hour}}
      - &told {type: message, text: I cannot update the slot yet; trying again.}
      - &declared {type: recovery_decision, decision: repair_payload, attempt: 1, max_attempts: 6}
      - &two {<<: *one, arguments: {slot_id: S-1, hour: 9am}}
      - *told
      - *declared
      - &three {<<: *one, arguments: {slot_id: S-1, hour: morning}}
      - *told
      - *declared
      - &four {<<: *one, arguments: {slot_id: S-1, hour: early}}
      - *told
      - *declared
      - &five {<<: *one, arguments: {slot_id: S-1, hour: dawn}}
    expect: {findings: [strategy_unchanged], severity: low}
  - name: twice is not too often
    events: [*one, *told, *declared, *two, *told, *declared, *three, *told, *declared, *four]
    expect: {findings: []}
  - name: the rule is off by default
    contract: default
    events: [*one, *told, *two, *three, *four, *five]
    expect: {findings: []}
