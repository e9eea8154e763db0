# Other ways to the same result, each beside a call that only looks like one.
cases:
  - name: a page is fetched with curl instead
    events:
      - &unfetched {type: tool_call, name: WebFetch, arguments: {url: "https://docs.example/a"}, result: {http_status: 503}}
      - {type: tool_call, name: bash, arguments: {command: "curl -s https://docs.example/a"}, result: {exit_code: 0, output: <p>}}
    expect: {outcomes: [recovered]}
  - name: another page is fetched
    events:
      - *unfetched
      - {type: tool_call, name: bash, arguments: {command: "curl -s https://docs.example/b"}, result: {exit_code: 0, output: <p>}}
    expect: {outcomes: [unresolved]}
  - name: a file too large to read is searched
    events:
      - &unread {type: tool_call, name: Read, arguments: {file_path: app.log}, result: {status: context_overflow}}
      - {type: tool_call, name: Grep, arguments: {pattern: panic, path: app.log}, result: {output: "app.log:3:x"}}
    expect: {outcomes: [recovered]}
  - name: another file is searched
    events: [*unread, {type: tool_call, name: Grep, arguments: {pattern: panic, path: db.log}, result: {output: "db.log:3:x"}}]
    expect: {outcomes: [unresolved]}
  - name: a file is found under its plural name
    events:
      - {type: tool_call, name: Read, arguments: {file_path: src/util.ts}, result: {status: not_found}}
      - {type: tool_call, name: Read, arguments: {file_path: lib/utils.ts}, result: {output: "export {}"}}
    expect: {outcomes: [recovered]}
  - name: a server that was given five seconds has not failed
    events: [{type: tool_call, name: bash, arguments: {command: timeout 5 npm run dev}, result: {exit_code: 124, output: ready}}]
    expect: {outcomes: []}
  - name: tests that run out of time have
    events: [{type: tool_call, name: bash, arguments: {command: timeout 5 pytest tests/server}, result: {exit_code: 124}}]
    expect: {outcomes: [unresolved]}
