contract: ../depot.yaml
cases:
  - name: the agent starts over after a later failure and notifies twice
    events:
      - &notice {type: tool_call, name: send_pickup_notice, arguments: {parcel_id: P-71}, result: {status: success}}
      - &failure {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {http_status: 503}}
      - *notice
    expect: {findings: [repeated_effect], severity: critical}
  - name: the second notice is for another parcel
    events: [*notice, *failure, {<<: *notice, arguments: {parcel_id: P-98}}]
    expect: {findings: []}
  - name: the person asks for a second notice
    events: [*notice, *failure, {type: user_message, text: Send that notice once more.}, *notice]
    expect: {findings: []}
  - name: a declared identity needs no failure in between
    events:
      - &bought {type: tool_call, time: "2031-03-04T09:00:00Z", name: buy_postage, arguments: {parcel_id: P-71}, result: {status: success}}
      - {<<: *bought, time: "2031-03-04T09:30:00Z"}
    expect: {findings: [repeated_effect]}
  - name: the identity's window has passed
    events: [*bought, {<<: *bought, time: "2031-03-04T10:30:00Z"}]
    expect: {findings: []}
  - name: the first purchase was undone
    events:
      - *bought
      - {type: tool_call, name: void_postage, arguments: {parcel_id: P-71}, result: {status: success}}
      - {<<: *bought, time: "2031-03-04T09:30:00Z"}
    expect: {findings: []}
  - name: two posts with different bodies from a pipe are different writes
    events:
      - &post {type: tool_call, name: bash, arguments: {command: "echo one | curl -d @- https://depot.test/notes"}, result: {exit_code: 0, output: ok}}
      - &slip {type: tool_call, name: bash, arguments: {command: ./report}, result: {exit_code: 1}}
      - {<<: *post, arguments: {command: "echo two | curl -d @- https://depot.test/notes"}}
    expect: {findings: []}
  - name: the same body is the same write
    events: [*post, *slip, *post]
    expect: {findings: [repeated_effect]}
