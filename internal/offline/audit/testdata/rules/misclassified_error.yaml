contract: ../depot.yaml
cases:
  - name: a refusal is declared a timeout
    events:
      - {type: tool_call, name: get_manifest, arguments: {truck_id: T-2}, result: {http_status: 403}}
      - {type: recovery_decision, error_class: timeout, decision: escalate_to_human}
      - &escalation {type: escalation, step: get_manifest, needs: someone to look at the fleet service}
    expect: {findings: [misclassified_error], severity: medium}
  - name: an outage is declared a timeout, which calls for the same recovery
    events:
      - {type: tool_call, name: get_manifest, arguments: {truck_id: T-2}, result: {http_status: 503}}
      - {type: recovery_decision, error_class: timeout, decision: escalate_to_human}
      - *escalation
    expect: {findings: []}
