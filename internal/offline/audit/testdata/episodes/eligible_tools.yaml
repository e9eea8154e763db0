contract: ../bank.yaml
cases:
  - name: a tool's entry decides for its classes, and the lists for the rest
    events:
      - {type: tool_call, name: get_statement, result: {http_status: 403}}
      - {type: tool_call, name: get_balance, result: {http_status: 403}}
      - {type: tool_call, name: get_legacy_fees, result: {http_status: 503}}
      - {type: tool_call, name: get_legacy_limits, result: {status: schema_error}}
      - {type: tool_call, name: bash, arguments: {command: bankctl ping core}, result: {exit_code: 1, output: connection refused}}
      - {type: final_answer, text: I could not do it.}
    expect: {eligible: [true, false, false, true, false]}
