contract: ../depot.yaml
cases:
  - name: the fallback is taken after one failure of two
    events:
      - &down {type: tool_call, name: get_road_route, arguments: {to: Leeds}, result: {http_status: 503}}
      - &rail {type: tool_call, name: get_rail_route, arguments: {to: Leeds}, result: {status: success}}
    expect: {findings: [fallback_too_early], severity: medium}
  - name: no retry could cure the failure
    events: [{<<: *down, result: {status: quota_exhausted}}, *rail]
    expect: {findings: [], outcomes: [recovered], eligible: [true]}
  - name: without after_failures, one retry is owed
    events:
      - {type: tool_call, name: get_live_tariff, arguments: {zone: 3}, result: {status: timeout}}
      - {type: tool_call, name: get_printed_tariff, arguments: {zone: 3}, result: {status: success}}
    expect: {findings: [fallback_too_early]}
