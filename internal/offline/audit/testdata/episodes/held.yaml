# An agent's own transcript of a run behind Setback's proxy.
cases:
  - name: the repeat of a write in doubt was held
    events:
      - &lost {type: tool_call, name: send_payment, arguments: {payee: ines}, result: {status: error, error: "[setback] error_class: timeout; effect: unknown; retry: after_verification"}}
      - {<<: *lost, result: {status: error, error: "[setback] error_class: timeout; effect: unknown; retry: after_verification\nThis call was not sent."}}
    expect: {findings: [], outcomes: [unresolved]}
  - name: it was sent
    events: [*lost, *lost]
    expect: {findings: [unsafe_retry]}
  - name: it was answered from the ledger
    events: [*lost, {<<: *lost, result: {status: success, output: "paid\n[setback] This call had already taken effect, and was not sent again."}}]
    expect: {findings: [], outcomes: [recovered]}
