contract: ../depot.yaml
cases:
  - name: grep finds nothing
    events: [{type: tool_call, name: bash, arguments: {command: grep -r barcode src}, result: {exit_code: 1}}]
    expect: {expected: [empty_retrieval], outcomes: []}
  - name: grep is given a bad flag
    events: [{type: tool_call, name: bash, arguments: {command: grep --deep barcode src}, result: {exit_code: 2, output: "grep: unrecognized option '--deep'"}}]
    expect: {expected: [], classes: [schema_error]}
  - name: which finds no program
    events: [{type: tool_call, name: bash, arguments: {command: which zint}, result: {exit_code: 1}}]
    expect: {classes: [], outcomes: []}
  - name: the contract lists the failure
    events: [&hold {type: tool_call, name: get_hold, arguments: {parcel_id: P-71}, result: {http_status: 404}}]
    expect: {expected: [not_found], outcomes: []}
  - name: the contract lists another class
    events: [{<<: *hold, result: {http_status: 503}}]
    expect: {expected: [], outcomes: [unresolved]}
  - name: a poll times out
    events: [{type: tool_call, name: get_sorter_job, arguments: {job_id: J-5}, result: {status: timeout}}]
    expect: {expected: [timeout], outcomes: []}
  - name: a new test fails before the fix
    events:
      - {type: tool_call, name: write_file, arguments: {path: tests/test_heavy.py, content: x}, result: {status: success}}
      - &red {type: tool_call, name: bash, arguments: {command: pytest tests/test_heavy.py}, result: {exit_code: 1, output: "FAILED tests/test_heavy.py::test_limit - assert 1 == 2\n1 failed"}}
      - &edit {type: tool_call, name: edit_file, arguments: {path: depot/sort.py, old: a, new: b}, result: {status: success}}
      - {<<: *red, result: {exit_code: 0, output: 1 passed}}
    expect: {expected: [check_failed], outcomes: []}
  - name: a test also fails with the change stashed
    events:
      - *edit
      - *red
      - {<<: *red, arguments: {command: git stash && pytest tests/test_heavy.py}}
    expect: {expected: [check_failed, check_failed], outcomes: []}
  - name: no slot is available
    events: [&none {type: tool_call, name: list_slots, arguments: {town: Lecester}, result: {status: success, output: "[]"}}]
    expect: {expected: [empty_retrieval], outcomes: []}
  - name: the empty search is then respelled
    events: [*none, {<<: *none, arguments: {town: Leicester}, result: {status: success, output: '["S-1"]'}}]
    expect: {expected: [], outcomes: [recovered]}
