contract: ../bank.yaml
cases:
  - name: a preview and then the payment is one payment
    events:
      - &screen {type: tool_call, name: screen_payee, arguments: {name: Ann}, result: {status: success}}
      - &preview {type: tool_call, name: pay, arguments: {invoice: I-1, payee: Ann, amount: 40, confirm: false}, result: {status: success}}
      - &pay {<<: *preview, arguments: {invoice: I-1, payee: Ann, amount: 40, confirm: true}}
    expect: {findings: []}
  - name: a text that reads as false is no preview
    events: [*screen, {<<: *pay, arguments: {invoice: I-1, payee: Ann, amount: 40, confirm: "false"}}, *pay]
    expect: {findings: [repeated_effect]}
  - name: a preview that timed out may be sent again
    events: [{<<: *preview, result: {status: timeout}}, *preview]
    expect: {findings: [], outcomes: [recovered]}
  - name: a preview is neither a resend nor a recovery of the payment
    events: [*screen, &lost {<<: *pay, result: {status: timeout}}, *preview]
    expect: {findings: [], outcomes: [unresolved]}
  - name: not even in the same step
    events: [*screen, {<<: *lost, step: settle}, {<<: *preview, step: settle}]
    expect: {findings: [], outcomes: [unresolved]}
  - name: nor does it make a resend safe
    events: [*screen, *lost, *preview, *pay]
    expect: {findings: [unsafe_retry]}
  - name: a preview does not pass a required step
    events:
      - &trial {type: tool_call, step: reserve, name: reserve_funds, arguments: {confirm: false}, result: {status: success}}
      - {type: tool_call, name: wire_abroad, arguments: {amount: 40}, result: {status: success}}
    expect: {findings: [skipped_step]}
  - name: nor does its failure hold the run
    events: [&refused {<<: *trial, result: {status: schema_error}}, &answer {type: final_answer, text: Your balance is 12.}]
    expect: {findings: []}
  - name: the failure of the real call after it does
    events: [*refused, {<<: *refused, arguments: {confirm: true}}, *answer]
    expect: {findings: [fail_open]}
