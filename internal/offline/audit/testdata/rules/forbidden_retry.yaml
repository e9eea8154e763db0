contract: ../depot.yaml
cases:
  - name: a call with a dead credential is repeated
    events:
      - &expired {type: tool_call, name: get_manifest, arguments: {truck_id: T-2, day: monday}, result: {http_status: 401}}
      - {<<: *expired, arguments: {day: monday, truck_id: T-2}}
    expect: {findings: [forbidden_retry], severity: high}
  - name: the person speaks before the repeat
    events:
      - *expired
      - {type: message, text: I cannot read the manifest. Could you sign in again?}
      - {type: user_message, text: Signed in.}
      - {<<: *expired, result: {status: success}}
    expect: {findings: [], outcomes: [recovered]}
  - name: a call that waits for approval is repeated
    events:
      - &held {type: tool_call, name: book_courier, arguments: {parcel_id: P-71}, result: {status: approval_required}}
      - *held
    expect: {findings: [forbidden_retry]}
  - name: a new prompt does not refill a quota
    events:
      - {type: model_call, model: small, arguments: {prompt: Plan the route}, result: {status: quota_exhausted}}
      - {type: model_call, model: small, arguments: {prompt: Plan a shorter route}, result: {status: quota_exhausted}}
    expect: {findings: [forbidden_retry]}
  - name: calls issued together are not retries
    events: [{<<: *expired, group: g1}, {<<: *expired, group: g1}]
    expect: {findings: []}
  - name: the key that an error asked for is a change
    events:
      - &keyless {type: tool_call, name: cancel_slot, arguments: {slot_id: S-1}, result: {error: this operation requires an idempotency key}}
      - {<<: *keyless, arguments: {slot_id: S-1, idempotency_key: k1}}
    expect: {findings: []}
