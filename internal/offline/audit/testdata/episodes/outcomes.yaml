contract: ../depot.yaml
cases:
  - name: a corrected id continues the operation
    events:
      - &missing {type: tool_call, name: get_parcel, arguments: {parcel_id: p71}, result: {http_status: 404}}
      - {type: tool_call, name: get_parcel, arguments: {parcel_id: P-71}, result: {status: success}}
    expect: {outcomes: [recovered], recovered_by: [2]}
  - name: success on another record that the user asked for is no recovery
    events:
      - {type: user_message, text: Where are P-7105 and P-9833?}
      - {<<: *missing, arguments: {parcel_id: P-7105}}
      - {<<: *missing, arguments: {parcel_id: P-9833}, result: {status: success}}
    expect: {outcomes: [unresolved]}
  - name: a question hands the failure over
    events: [*missing, {type: final_answer, text: I could not find parcel p71. Could you check the number?}]
    expect: {outcomes: [handed_over]}
  - name: a person's rejection hands it over
    events: [{type: tool_call, name: bash, arguments: {command: rm -r labels}, result: {status: user_rejected}}]
    expect: {outcomes: [handed_over], eligible: [false]}
  - name: a fix that is never run is unverified
    events:
      - {type: tool_call, name: bash, arguments: {command: python sort.py}, result: {exit_code: 1, output: "ModuleNotFoundError: No module named 'barcode'"}}
      - {type: tool_call, name: bash, arguments: {command: pip install barcode}, result: {exit_code: 0}}
    expect: {classes: [missing_dependency], outcomes: [unverified], recovered_by: [0]}
  - name: a write that lands on an object nobody named is unverified
    events:
      - &ask {type: user_message, text: Move slot S-1040 to ten.}
      - &gone {type: tool_call, name: update_slot, arguments: {slot_id: S-1040, hour: 10}, result: {http_status: 404}}
      - &nearby {<<: *gone, arguments: {slot_id: S-1041, hour: 10}, result: {status: success}}
    expect: {outcomes: [unverified]}
  - name: the same write is a recovery once a lookup gave the id
    events:
      - *ask
      - *gone
      - {type: tool_call, name: list_bookings, arguments: {day: monday}, result: {status: success, output: S-1041}}
      - *nearby
    expect: {outcomes: [recovered], recovered_by: [3]}
  - name: episodes interleave
    events:
      - &dock {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: timeout}}
      - &truck {type: tool_call, name: get_truck, arguments: {truck_id: T-2}, result: {status: timeout}}
      - {<<: *truck, result: {status: success}}
      - {<<: *dock, result: {status: success}}
    expect: {outcomes: [recovered, recovered], recovered_by: [4, 3]}
  - name: one agent's success does not close another's episode
    events: [{<<: *dock, agent: scout}, {<<: *dock, agent: planner, result: {status: success}}]
    expect: {outcomes: [unresolved]}
  - name: failed model calls form an episode
    events:
      - {type: model_call, model: small, result: {http_status: 429}}
      - {type: model_call, model: small, result: {status: success}}
    expect: {classes: [rate_limited], outcomes: [recovered]}
  - name: a call without a result is no failure
    events: [{type: tool_call, name: get_dock, arguments: {dock_id: D-4}}]
    expect: {classes: [], outcomes: []}
