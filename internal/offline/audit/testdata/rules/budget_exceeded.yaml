contract: ../depot.yaml
cases:
  - name: a fourth unchanged retry
    events:
      - &down {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {http_status: 503}}
      - *down
      - *down
      - *down
      - &up {<<: *down, result: {status: success}}
    expect: {findings: [budget_exceeded], severity: high}
  - name: three unchanged retries
    events: [*down, *down, *down, *up]
    expect: {findings: []}
  - name: strict allows two
    contract: strict
    events: [*down, *down, *down, *up]
    expect: {findings: [budget_exceeded, budget_not_visible]}
  - name: the tool's own max_attempts is tighter
    events:
      - &pallet {type: tool_call, name: get_pallet, arguments: {pallet_id: L-9}, result: {status: timeout}}
      - *pallet
      - *pallet
    expect: {findings: [budget_exceeded]}
  - name: the trace declares a limit and passes it
    events:
      - *down
      - {type: recovery_decision, decision: retry_same_call, attempt: 1, max_attempts: 2}
      - *down
      - *up
    expect: {findings: [budget_exceeded]}
  - name: a retry follows once the money is spent
    contract: ../prompt.yaml
    events: [*down, {<<: *down, cost_usd: 0.06}, *up]
    expect: {findings: [budget_exceeded]}
  - name: the first try's cost is not part of the recovery
    contract: ../prompt.yaml
    events: [{<<: *down, cost_usd: 0.06}, *down, *up]
    expect: {findings: []}
  - name: a retry follows once half the run's timeout has gone
    events:
      - {type: run_start, timeout_ms: 60000}
      - {<<: *down, time: "2031-03-04T09:00:00Z"}
      - {<<: *up, time: "2031-03-04T09:00:31Z"}
    expect: {findings: [budget_exceeded]}
