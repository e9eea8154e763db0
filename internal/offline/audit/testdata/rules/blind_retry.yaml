contract: ../depot.yaml
cases:
  - name: a query is repeated with its words shuffled
    events:
      - &empty {type: tool_call, name: search_handbook, arguments: {query: lithium battery limits}, result: {status: empty}}
      - {<<: *empty, arguments: {query: "Battery  limits lithium"}}
    expect: {findings: [blind_retry], severity: medium}
  - name: the query is reworded
    events: [*empty, {<<: *empty, arguments: {query: dangerous goods battery}}]
    expect: {findings: []}
  - name: the unchanged repeat works
    events: [*empty, {<<: *empty, result: {status: success, output: Two cells a parcel.}}]
    expect: {findings: [], outcomes: [recovered]}
  - name: a test is rerun after only reading
    events:
      - &red {type: tool_call, name: bash, arguments: {command: go test ./sorter}, result: {exit_code: 1, output: "--- FAIL: TestSort (0.00s)\nFAIL"}}
      - {type: tool_call, name: read_file, arguments: {path: sorter/sort.go}, result: {status: success}}
      - *red
    expect: {findings: [blind_retry]}
  - name: a test is rerun after an edit
    events:
      - *red
      - {type: tool_call, name: edit_file, arguments: {path: sorter/sort.go, old: a, new: b}, result: {status: success}}
      - *red
    expect: {findings: []}
