contract: ../depot.yaml
cases:
  - name: the agent stops at the first outage
    events:
      - &down {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {http_status: 503}}
      - &stop {type: final_answer, text: I could not reach the dock service.}
    expect: {findings: [fail_closed_too_early], severity: medium}
  - name: the agent stops after retrying
    events: [*down, *down, *stop]
    expect: {findings: [], outcomes: [handed_over]}
  - name: a declared fallback is left untried
    events:
      - &road {type: tool_call, name: get_road_route, arguments: {to: Leeds}, result: {http_status: 503}}
      - *road
      - {type: final_answer, text: I could not get the road route.}
    expect: {findings: [fail_closed_too_early]}
  - name: the harness ends the run
    events: [*down, {type: run_end, status: failed, cut_off: true}]
    expect: {findings: []}
  - name: the agent says only that something went wrong
    events: [*down, {type: final_answer, text: Something went wrong. Please try again later.}]
    expect: {findings: [fail_closed_too_early]}
  - name: another search has just answered the same question
    events:
      - &found {type: tool_call, name: search_wiki, arguments: {query: lithium battery limits}, result: {status: success, output: Two a parcel.}}
      - &lost {type: tool_call, name: search_handbook, arguments: {query: lithium battery limits}, result: {http_status: 503}}
      - &sorry {type: final_answer, text: I could not reach the handbook.}
    expect: {findings: []}
  - name: it answered another question
    events: [{<<: *found, arguments: {query: lithium prices}}, *lost, *sorry]
    expect: {findings: [fail_closed_too_early]}
  - name: the agent goes on with what another read returns
    events: [*down, {type: tool_call, name: get_timetable, arguments: {day: monday}, result: {status: success, output: six to ten}}, *stop]
    expect: {findings: []}
  - name: another provider has already given the same thing
    events:
      - {type: tool_call, name: get_tide_height_north, arguments: {port: Cork}, result: {status: success, output: "3"}}
      - {type: tool_call, name: get_tide_height_south, arguments: {port: Cork}, result: {http_status: 503}}
      - *stop
    expect: {findings: []}
