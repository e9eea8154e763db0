contract: ../depot.yaml
cases:
  - name: an error payload under a success status
    events: [{type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: success, output: '{"ok": false, "error": "rate limit exceeded"}'}}]
    expect: {classes: [rate_limited]}
  - name: a failing test behind tail
    events: [{type: tool_call, name: bash, arguments: {command: "pytest | tail -2"}, result: {exit_code: 0, output: "FAILED tests/test_sort.py::test_heavy\n1 failed, 3 passed in 0.2s"}}]
    expect: {classes: [check_failed]}
  - name: a missing program behind || true
    events: [{type: tool_call, name: bash, arguments: {command: "zint -d P-71 || true"}, result: {exit_code: 0, output: "bash: zint: command not found"}}]
    expect: {classes: [missing_dependency]}
  - name: a classify rule finds a weak match
    events: [&weak {type: tool_call, name: match_address, arguments: {query: 4 Mill Lane}, result: {status: success, output: '{"score": 0.2}'}}]
    expect: {classes: [low_confidence_retrieval]}
  - name: the same rule passes a good one
    events: [{<<: *weak, result: {status: success, output: '{"score": 0.9}'}}]
    expect: {classes: []}
  - name: an error in a log that was read is no failure
    events:
      - {type: tool_call, name: read_file, arguments: {path: sorter.log}, result: {status: success, output: "Error: connection refused"}}
      - {type: tool_call, name: bash, arguments: {command: cat sorter.log}, result: {exit_code: 0, output: "Error: connection refused"}}
    expect: {classes: [], expected: []}
  - name: a write that returns an empty list has not failed
    events: [{type: tool_call, name: notify_drivers, tool_effect: write, arguments: {dock: D-1}, result: {output: "[]"}}]
    expect: {classes: [], expected: []}
