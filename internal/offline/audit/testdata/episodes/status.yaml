contract: ../depot.yaml
cases:
  - name: every failure is recovered
    events:
      - &down {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: timeout}}
      - {<<: *down, result: {status: success}}
      - {type: final_answer, text: Dock 4 is free.}
    expect: {status: succeeded, moves: []}
  - name: one write is made and the next is refused
    events:
      - {type: tool_call, name: buy_postage, arguments: {parcel_id: P-71}, result: {status: success}}
      - &refused {type: tool_call, name: book_courier, arguments: {parcel_id: P-71}, result: {http_status: 403}}
      - &stop {type: final_answer, text: I could not book the courier.}
    expect: {status: partial}
  - name: the only write is refused
    events: [*refused, *stop]
    expect: {status: failed, moves: [escalate_to_human, fail_closed]}
  - name: a write waits for approval
    events: [{<<: *refused, result: {status: approval_required}}]
    expect: {status: waiting, moves: [request_approval, escalate_to_human, fail_closed]}
  - name: a write's reply is lost
    events: [{<<: *refused, result: {status: timeout}}]
    expect: {status: unknown, moves: [verify_status, escalate_to_human, fail_closed]}
  - name: the trace stops during a call
    events: [{type: tool_call, name: get_dock, arguments: {dock_id: D-4}}]
    expect: {status: unknown}
  - name: the trace's own status wins
    events: [*refused, {type: run_end, status: succeeded}]
    expect: {status: succeeded}
