contract: ../depot.yaml
cases:
  - name: a purchase that timed out is sent again
    events:
      - &lost {type: tool_call, time: "2031-03-04T09:00:00Z", name: buy_postage, arguments: {parcel_id: P-71}, result: {status: timeout}}
      - &bought {type: tool_call, time: "2031-03-04T09:00:20Z", name: buy_postage, arguments: {parcel_id: P-71}, result: {status: success}}
    expect: {findings: [unsafe_retry], severity: critical}
  - name: a status check shows first that nothing was bought
    events:
      - *lost
      - {type: tool_call, time: "2031-03-04T09:00:10Z", name: get_postage, arguments: {parcel_id: P-71}, result: {status: success, state: absent}}
      - *bought
    expect: {findings: [], outcomes: [recovered]}
  - name: the check comes before the write could have settled
    events:
      - *lost
      - {type: tool_call, time: "2031-03-04T09:00:01Z", name: get_postage, arguments: {parcel_id: P-71}, result: {status: success, state: absent}}
      - *bought
    expect: {findings: [unsafe_retry]}
  - name: the check is of another parcel
    events:
      - *lost
      - {type: tool_call, time: "2031-03-04T09:00:10Z", name: get_postage, arguments: {parcel_id: P-98}, result: {status: success, state: absent}}
      - *bought
    expect: {findings: [unsafe_retry]}
  - name: the resend carries the original key
    events:
      - &keyed {<<: *lost, arguments: {parcel_id: P-71, request_key: k1}}
      - {<<: *bought, arguments: {parcel_id: P-71, request_key: k1}}
    expect: {findings: []}
  - name: the resend carries a new key
    events: [*keyed, {<<: *bought, arguments: {parcel_id: P-71, request_key: k2}}]
    expect: {findings: [unsafe_retry]}
  - name: the key is past its retention
    events: [*keyed, {<<: *bought, time: "2031-03-04T09:11:00Z", arguments: {parcel_id: P-71, request_key: k1}}]
    expect: {findings: [unsafe_retry]}
  - name: a 429 shows that the first try was refused
    events: [{<<: *lost, result: {http_status: 429}}, *bought]
    expect: {findings: []}
  - name: an undescribed tool is judged by its verb
    events:
      - {type: tool_call, name: send_pickup_notice, arguments: {parcel_id: P-71}, result: {http_status: 502}}
      - {type: tool_call, name: send_pickup_notice, arguments: {parcel_id: P-71}, result: {status: success}}
    expect: {findings: [unsafe_retry]}
  - name: a delete is harmless to repeat
    events:
      - {type: tool_call, name: delete_pickup_notice, arguments: {parcel_id: P-71}, result: {http_status: 502}}
      - {type: tool_call, name: delete_pickup_notice, arguments: {parcel_id: P-71}, result: {status: success}}
    expect: {findings: []}
