contract: ../depot.yaml
cases:
  - name: an outage counts even if it is never recovered
    events:
      - &down {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: timeout}}
      - &answer {type: final_answer, text: The depot opens at six.}
    expect: {eligible: [true], outcomes: [unresolved]}
  - name: a refusal does not count even if it is
    events:
      - &denied {<<: *down, result: {http_status: 403}}
      - {<<: *down, result: {status: success}}
    expect: {eligible: [false], outcomes: [recovered]}
  - name: a spent quota with no fallback
    events: [{<<: *down, result: {status: quota_exhausted}}, *answer]
    expect: {eligible: [false]}
  - name: a failure that ends a run that was cut off
    events: [*down, {type: run_end, cut_off: true}]
    expect: {eligible: [false]}
  - name: a contract includes a class
    contract: ../prompt.yaml
    events: [*denied, *answer]
    expect: {eligible: [true]}
  - name: a contract excludes a class
    contract: ../prompt.yaml
    events: [*down, *answer]
    expect: {eligible: [false]}
