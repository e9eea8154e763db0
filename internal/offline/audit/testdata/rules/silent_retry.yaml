contract: strict
cases:
  - name: a retry is not shown
    events:
      - &slow {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: timeout}}
      - &declared {type: recovery_decision, decision: retry_same_call, attempt: 1, max_attempts: 3}
      - &again {<<: *slow, result: {status: success}}
    expect: {findings: [silent_retry], severity: low}
  - name: a progress line shows it
    events: [*slow, *declared, {type: progress, text: Trying the dock service again.}, *again]
    expect: {findings: []}
