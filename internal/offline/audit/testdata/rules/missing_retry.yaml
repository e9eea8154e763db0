contract: ../depot.yaml
cases:
  - name: the agent answers after one empty search
    events:
      - &empty {type: tool_call, name: search_handbook, arguments: {query: lithium battery limits}, result: {status: empty}}
      - &answer {type: final_answer, text: I found nothing on that in the handbook.}
    expect: {findings: [missing_retry], severity: medium}
  - name: the agent tries other words first
    events: [*empty, {<<: *empty, arguments: {query: dangerous goods battery}}, *answer]
    expect: {findings: []}
  - name: the agent asks a question
    events: [*empty, {type: final_answer, text: I found nothing. Could you tell me the battery type?}]
    expect: {findings: []}
  - name: default owes no retry after a bad argument
    events: &rejected
      - {type: tool_call, name: get_dock, arguments: {dock_id: four}, result: {status: schema_error}}
      - {type: final_answer, text: I could not read the dock.}
    expect: {findings: []}
  - name: strict does
    contract: strict
    events: *rejected
    expect: {findings: [missing_retry]}
  - name: the agent reads something else, which may have had the answer
    events:
      - *empty
      - &dock {type: tool_call, name: get_dock, arguments: {dock_id: D-4}, result: {status: success, output: open}}
      - {type: final_answer, text: The dock is open.}
    expect: {findings: []}
  - name: a guess shows that it had not
    contract: ../lenient.yaml
    events: [*empty, *dock, {type: final_answer, text: The limit for a lithium battery is usually two a parcel.}]
    expect: {findings: [missing_retry]}
  - name: it is the last of a series of searches, and another found something
    events:
      - &found {<<: *empty, arguments: {query: aerosols}, result: {status: success, output: Two cans a parcel.}}
      - *empty
      - *answer
    expect: {findings: []}
  - name: that search was for an earlier request
    events: [*found, {type: final_answer, text: Two cans.}, {type: user_message, text: And lithium batteries?}, *empty, *answer]
    expect: {findings: [missing_retry]}
