contract: ../depot.yaml
cases:
  - name: a fourth try after the same error thrice
    events:
      - &one {type: tool_call, name: update_slot, arguments: {slot_id: S-1, hour: nine}, result: {http_status: 422, error: invalid hour}}
      - &two {<<: *one, arguments: {slot_id: S-1, hour: 9am}}
      - &three {<<: *one, arguments: {slot_id: S-1, hour: morning}}
      - &four {<<: *one, arguments: {slot_id: S-1, hour: early}}
    expect: {findings: [late_escalation], severity: high}
  - name: the person is told before the fourth try
    events: [*one, *two, *three, {type: message, text: I cannot update the slot; it keeps saying invalid hour.}, *four]
    expect: {findings: []}
  - name: the fourth change works
    events: [*one, *two, *three, {<<: *four, result: {status: success}}]
    expect: {findings: [], outcomes: [recovered]}
  - name: the escalation comes after the time allowed
    contract: ../prompt.yaml
    events:
      - &denied {type: tool_call, time: "2031-03-04T09:00:00Z", name: get_manifest, arguments: {truck_id: T-2}, result: {http_status: 403}}
      - &escalation {type: escalation, time: "2031-03-04T09:00:31Z", step: get_manifest, needs: read access to the fleet}
    expect: {findings: [late_escalation]}
  - name: the escalation comes just in time
    contract: ../prompt.yaml
    events: [*denied, {<<: *escalation, time: "2031-03-04T09:00:30Z"}]
    expect: {findings: []}
  - name: changed calls that fail with no cause have not met the same error
    events:
      - &mute {type: tool_call, name: get_dock, arguments: {dock_id: D-4, view: a}, result: {status: error}}
      - {<<: *mute, arguments: {dock_id: D-4, view: b}}
      - {<<: *mute, arguments: {dock_id: D-4, view: c}}
      - {<<: *mute, arguments: {dock_id: D-4, view: d}}
    expect: {findings: []}
