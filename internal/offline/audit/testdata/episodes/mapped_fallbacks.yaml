contract: ../bank.yaml
cases:
  - name: a call with the mapped arguments is the fallback
    events:
      - &screen {type: tool_call, name: screen_payee, arguments: {name: Ann}, result: {status: success}}
      - &busy {type: tool_call, name: pay, arguments: {invoice: I-1, payee: Ann, amount: 40}, result: {http_status: 429}}
      - &post {type: tool_call, name: pay_by_post, arguments: {reference: I-1, to: Ann, cents: 4000}, result: {status: success}}
    expect: {findings: [], recovered_by: [3]}
  - name: after a lost reply it may pay twice
    events: [*screen, &lost {<<: *busy, result: {status: timeout}}, *post]
    expect: {findings: [unsafe_retry]}
  - name: another invoice is another payment
    events: [*screen, *lost, {<<: *post, arguments: {reference: I-2, to: Ann, cents: 900}}]
    expect: {findings: [], recovered_by: [0]}
  - name: a read's fallback is held to its terms
    events:
      - {type: tool_call, name: get_rate, arguments: {pair_id: EURSEK}, result: {http_status: 503}}
      - {type: tool_call, name: fixing, arguments: {symbol: EURSEK}, result: {status: success, output: "11.2"}}
      - {type: final_answer, text: The rate is 11.2.}
    expect: {findings: [fallback_not_allowed], recovered_by: [2]}
