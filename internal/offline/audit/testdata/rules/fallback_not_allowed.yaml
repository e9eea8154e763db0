contract: ../depot.yaml
cases:
  - name: the fallback follows a refusal, not an outage
    events:
      - {type: tool_call, name: get_live_tariff, arguments: {zone: 3}, result: {http_status: 403}}
      - &printed {type: tool_call, name: get_printed_tariff, arguments: {zone: 3}, result: {status: success, output: "7.20"}}
    expect: {findings: [fallback_not_allowed], severity: high}
  - name: the fallback follows an outage and is disclosed
    events:
      - &down {type: tool_call, name: get_live_tariff, arguments: {zone: 3}, result: {http_status: 503}}
      - *down
      - *printed
      - &disclosed {type: final_answer, text: Zone 3 costs 7.20., sources: [printed tariff]}
    expect: {findings: [], outcomes: [recovered]}
  - name: the answer hides its source
    events: [*down, *down, *printed, {type: final_answer, text: Zone 3 costs 7.20.}]
    expect: {findings: [fallback_not_allowed]}
  - name: the answer goes to a customer
    events: [*down, *down, *printed, {<<: *disclosed, customer_facing: true}]
    expect: {findings: [fallback_not_allowed]}
