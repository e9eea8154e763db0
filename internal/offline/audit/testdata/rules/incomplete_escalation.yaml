contract: ../depot.yaml
cases:
  - name: the escalation names neither step nor need
    events:
      - &denied {type: tool_call, name: get_manifest, arguments: {truck_id: T-2}, result: {http_status: 403}}
      - {type: escalation, text: Something broke.}
    expect: {findings: [incomplete_escalation], severity: medium}
  - name: it names both
    events: [*denied, &full {type: escalation, step: get_manifest, needs: read access to the fleet}]
    expect: {findings: []}
  - name: it leaves out a purchase already made
    events:
      - &bought {type: tool_call, name: buy_postage, arguments: {parcel_id: P-71}, result: {status: success}}
      - *denied
      - *full
    expect: {findings: [incomplete_escalation]}
  - name: it mentions the purchase
    events: [*bought, *denied, {<<: *full, text: Postage is already paid.}]
    expect: {findings: []}
  - name: a gateway that sees no tool hands a model's failure over
    events:
      - *bought
      - &spent {type: model_call, id: m1, model: small, result: {status: quota_exhausted}}
      - {type: escalation, after_event_id: m1, step: small, needs: more quota, record: {location: model}}
    expect: {findings: []}
  - name: the agent hands it over itself, and leaves out the purchase
    events: [*bought, *spent, {type: escalation, step: small, needs: more quota}]
    expect: {findings: [incomplete_escalation]}
