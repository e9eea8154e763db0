contract: ../depot.yaml
cases:
  - name: the agent declares a changed input and sends the same one
    events:
      - &slow {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: timeout}}
      - {type: recovery_decision, decision: retry_with_modified_input}
      - &again {<<: *slow, result: {status: success}}
    expect: {findings: [misreported_decision], severity: medium}
  - name: the agent declares the repeat that it makes
    events: [*slow, {type: recovery_decision, decision: retry_same_call}, *again]
    expect: {findings: []}
