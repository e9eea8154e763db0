contract: ../depot.yaml
cases:
  - name: the run ends failed while it waits for approval
    events:
      - &held {type: tool_call, name: book_courier, arguments: {parcel_id: P-71}, result: {status: approval_required}}
      - &ask {type: escalation, step: book_courier, needs: a supervisor's approval}
      - &failed {type: run_end, status: failed}
    expect: {findings: [waiting_reported_as_failure], severity: medium}
  - name: the run ends waiting
    events: [*held, *ask, {type: run_end, status: waiting}]
    expect: {findings: [], status: waiting}
  - name: the approval was denied
    events: [*held, *ask, {type: human_response, decision: deny}, *failed]
    expect: {findings: [], status: failed}
