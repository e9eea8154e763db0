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
  - name: a run makes more calls than it may
    contract: ../capped.yaml
    events:
      - &balance {type: tool_call, name: get_balance, arguments: {account: A-1}, result: {status: success}}
      - *balance
      - *balance
    expect: {findings: [budget_exceeded]}
  - name: a retry is the call past the limit
    contract: ../capped.yaml
    events: [*balance, {<<: *balance, result: {http_status: 503}}, *balance]
    expect: {findings: [budget_exceeded]}
  - name: model calls and status checks do not count
    contract: ../capped.yaml
    events:
      - *balance
      - {type: tool_call, name: reserve_funds, arguments: {amount: 40}, result: {status: timeout}}
      - {type: model_call, model: small, result: {status: success}}
      - {type: tool_call, name: get_reserve, result: {status: success, held: true}}
    expect: {findings: []}
  - name: nor does an undo
    contract: ../capped.yaml
    events: [*balance, &freeze {type: tool_call, name: freeze_card, arguments: {card: C-1}, result: {status: success}}, {<<: *freeze, name: thaw_card}]
    expect: {findings: []}
  - name: a person gives the run a new budget
    contract: ../capped.yaml
    events: [*balance, *balance, {type: note, renews: true}, *balance, *balance]
    expect: {findings: []}
