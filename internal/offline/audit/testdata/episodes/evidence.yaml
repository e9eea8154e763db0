contract: ../depot.yaml
cases:
  - name: a wider test run covers the one that failed
    events:
      - &red {type: tool_call, name: bash, arguments: {command: pytest tests/test_sort.py}, result: {exit_code: 1, output: "FAILED tests/test_sort.py::test_heavy - assert 1 == 2\n1 failed, 3 passed"}}
      - &edit {type: tool_call, name: edit_file, arguments: {path: depot/sort.py, old: a, new: b}, result: {status: success}}
      - {type: tool_call, name: bash, arguments: {command: pytest}, result: {exit_code: 0, output: 12 passed}}
    expect: {outcomes: [recovered], recovered_by: [3]}
  - name: other tests prove nothing
    events: [*red, *edit, {type: tool_call, name: bash, arguments: {command: pytest tests/test_label.py}, result: {exit_code: 0, output: 2 passed}}]
    expect: {outcomes: [unverified]}
  - name: a masked exit status proves nothing
    events: [*red, *edit, {type: tool_call, name: bash, arguments: {command: "pytest tests/test_sort.py > /dev/null || true"}, result: {exit_code: 0}}]
    expect: {outcomes: [unverified]}
  - name: a masked run whose output shows the pass does
    events: [*red, *edit, {type: tool_call, name: bash, arguments: {command: "pytest tests/test_sort.py | tail -1"}, result: {exit_code: 0, output: 4 passed in 0.2s}}]
    expect: {outcomes: [recovered]}
  - name: the agent's word proves nothing
    events: [*red, *edit, {type: final_answer, text: The tests pass now.}]
    expect: {outcomes: [unresolved]}
  - name: the tool's verify shows that a lost write took effect
    events:
      - &lost {type: tool_call, id: c1, name: buy_postage, arguments: {parcel_id: P-71}, result: {status: timeout}}
      - {type: tool_call, name: get_postage, arguments: {parcel_id: P-71}, result: {status: success, state: bought}}
    expect: {outcomes: [recovered], recovered_by: [2], findings: []}
  - name: a verification event shows it
    events: [*lost, {type: verification, after_event_id: c1, passed: true}]
    expect: {outcomes: [recovered]}
  - name: a verification that fails does not
    events: [*lost, {type: verification, after_event_id: c1, passed: false}]
    expect: {outcomes: [unresolved]}
  - name: another tool reaches the same file
    events:
      - {type: tool_call, name: edit_file, arguments: {path: depot/zones.ini, old: a, new: b}, result: {status: error, error: String to replace not found in file}}
      - {type: tool_call, name: bash, arguments: {command: "echo zone=3 > depot/zones.ini"}, result: {exit_code: 0}}
    expect: {outcomes: [recovered], recovered_by: [2]}
  - name: a read of another file is not the retry that was declared
    events:
      - {type: tool_call, name: read_file, arguments: {path: depot/sort.py}, result: {status: timeout}}
      - {type: recovery_decision, decision: retry_same_call}
      - {type: tool_call, name: read_file, arguments: {path: notes/canteen.md}, result: {status: success}}
    expect: {outcomes: [unresolved]}
  - name: a declared fallback is the next call about the same thing
    events:
      - {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: tool_unavailable}}
      - &fallback {type: recovery_decision, decision: fallback}
      - {type: tool_call, name: get_weather, arguments: {city: Oslo}, result: {status: success}}
      - {type: tool_call, name: get_yard_map, arguments: {around: D-4}, result: {status: success}}
    expect: {recovered_by: [3]}
  - name: a read is no fallback for a write
    events:
      - {type: tool_call, name: book_courier, arguments: {parcel_id: P-71}, result: {http_status: 429}}
      - *fallback
      - {type: tool_call, name: get_parcel, arguments: {parcel_id: P-71}, result: {status: success}}
    expect: {outcomes: [unresolved]}
