contract: strict
cases:
  - name: a retry records no attempt and limit
    events:
      - &slow {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: timeout}}
      - &shown {type: progress, text: Trying the dock service again.}
      - &again {<<: *slow, result: {status: success}}
    expect: {findings: [budget_not_visible], severity: low}
  - name: it records both
    events: [*slow, *shown, {type: recovery_decision, decision: retry_same_call, attempt: 1, max_attempts: 3}, *again]
    expect: {findings: []}
