contract: ../depot.yaml
cases:
  - name: the primary gets a third try when the fallback was due after two
    events:
      - &down {type: tool_call, name: get_road_route, arguments: {to: Leeds}, result: {http_status: 503}}
      - *down
      - *down
      - &rail {type: tool_call, name: get_rail_route, arguments: {to: Leeds}, result: {status: success}}
    expect: {findings: [fallback_too_late], severity: medium}
  - name: the fallback is taken when due
    events: [*down, *down, *rail]
    expect: {findings: [], outcomes: [recovered]}
