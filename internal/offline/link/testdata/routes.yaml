# Which calls to another tool reach the same thing, and which writes may be a fix.
cases:
  - name: a browser gets the page that a fetch could not
    events:
      - &fetch {type: tool_call, name: fetch, arguments: {url: "https://depot.test/hours"}, result: {http_status: 503}}
      - {type: tool_call, name: browser_navigate, arguments: {url: "https://depot.test/hours/"}, result: {output: six to ten}}
    expect: {outcomes: [recovered]}
  - name: another page is not that page
    events: [*fetch, {type: tool_call, name: browser_navigate, arguments: {url: "https://depot.test/fees"}, result: {output: five}}]
    expect: {outcomes: [unresolved]}
  - name: reading a form is not filling it in
    events:
      - {type: tool_call, name: fill_form, arguments: {url: "https://depot.test/hours", day: monday}, result: {status: schema_error}}
      - {<<: *fetch, result: {output: a form}}
    expect: {outcomes: [unresolved]}

  - name: another provider gives the same kind of thing
    events:
      - &rate {type: tool_call, name: primary_postage_rate, arguments: {country: NO, grams: 450}, result: {http_status: 503}}
      - {type: tool_call, name: courier_rate, arguments: {to: NO, weight: 450}, result: {output: "7"}}
    expect: {outcomes: [recovered]}
  - name: a tool for something else is given the same values
    events: [*rate, {type: tool_call, name: courier_customs_form, arguments: {to: NO, weight: 450}, result: {output: CN22}}]
    expect: {outcomes: [unresolved]}
  - name: a look at a thing is not the action on it
    events:
      - {type: tool_call, name: seal_crate, arguments: {crate_id: C-1}, result: {http_status: 503}}
      - {type: tool_call, name: view_crate, arguments: {crate_id: C-1}, result: {output: open}}
    expect: {outcomes: [unresolved]}
  - name: a router's calls are told apart by the tool that they reach
    events:
      - {type: tool_call, name: use_tool, arguments: {tool_name: search_web, params: {query: pallet sizes}}, result: {http_status: 429}}
      - {type: tool_call, name: use_tool, arguments: {tool_name: get_time, params: {zone: UTC}}, result: {output: noon}}
      - {type: tool_call, name: use_tool, arguments: {tool_name: search_wiki, params: {query: pallet sizes}}, result: {output: EUR}}
    expect: {outcomes: [recovered], recovered_by: [3]}
  - name: the agent says that the other search gave it nothing
    events:
      - &unsearched {type: tool_call, name: search_web, arguments: {query: pallet sizes}, result: {http_status: 403}}
      - &searched {type: tool_call, name: search_wiki, arguments: {query: pallet sizes}, result: {output: Welcome to the wiki}}
      - {type: final_answer, text: I could not find the pallet sizes.}
    expect: {outcomes: [handed_over]}
  - name: it speaks of some other trouble
    events: [*unsearched, *searched, {type: final_answer, text: They are 120 by 80. I could not reach the printer.}]
    expect: {outcomes: [recovered]}

  - name: a result that was too long is read from its file
    events:
      - &long {type: tool_call, name: search_handbook, arguments: {q: fees}, result: {status: context_overflow, error: Too long; kept in /var/out/fees.txt}}
      - {type: tool_call, name: bash, arguments: {command: grep postage /var/out/fees.txt}, result: {exit_code: 0, output: postage 7}}
    expect: {outcomes: [recovered]}
  - name: some other file is read
    events: [*long, {type: tool_call, name: read_file, arguments: {path: /var/out/hours.txt}, result: {status: success}}]
    expect: {outcomes: [unresolved]}

  - name: another program reads the file that a missing one was given
    events:
      - &absent {type: tool_call, name: bash, arguments: {command: yq .port depot.yaml}, result: {exit_code: 127, output: "sh: yq: command not found"}}
      - {type: tool_call, name: bash, arguments: {command: "python3 -c \"print(open('depot.yaml').read())\""}, result: {exit_code: 0, output: "port: 80"}}
    expect: {outcomes: [recovered]}
  - name: only looking for that file does not
    events: [*absent, {type: tool_call, name: bash, arguments: {command: which python3}, result: {exit_code: 0, output: /bin/python3}}]
    expect: {outcomes: [unresolved]}
  - name: an install may be the fix
    events: [*absent, {type: tool_call, name: bash, arguments: {command: brew install yaml-tools}, result: {exit_code: 0}}]
    expect: {outcomes: [unverified]}
  - name: an unrelated write is none
    events: [*absent, {type: tool_call, name: write_file, arguments: {path: notes.md, content: later}, result: {status: success}}]
    expect: {outcomes: [unresolved]}
  - name: an edit to the script that failed may be
    events:
      - {type: tool_call, name: bash, arguments: {command: ./sort.sh}, result: {exit_code: 1, output: "./sort.sh: line 3: bins.txt: No such file or directory"}}
      - {type: tool_call, name: write_file, arguments: {path: sort.sh, content: exit}, result: {status: success}}
    expect: {outcomes: [unverified]}

  - name: a search that finds nothing confirms a delete
    events:
      - {type: tool_call, name: delete_booking, arguments: {booking_id: B-1}, result: {status: success}}
      - {type: tool_call, name: search_bookings, arguments: {query: dock four}, result: {status: empty}}
    expect: {outcomes: [], expected: [empty_retrieval]}

  - name: a piped fetch that prints nothing has not got the page
    events: [*fetch, {type: tool_call, name: bash, arguments: {command: "curl -s https://depot.test/hours | head"}, result: {exit_code: 0}}]
    expect: {outcomes: [unresolved]}
  - name: one that prints it has
    events: [*fetch, {type: tool_call, name: bash, arguments: {command: "curl -s https://depot.test/hours | head"}, result: {exit_code: 0, output: six to ten}}]
    expect: {outcomes: [recovered]}
  - name: the harness's search stands in for a missing program
    events:
      - {type: tool_call, name: bash, arguments: {command: rg berth src/dock.go}, result: {exit_code: 127, output: "sh: rg: command not found"}}
      - {type: tool_call, name: grep, arguments: {pattern: berth, path: src/dock.go}, result: {output: "4: berth"}}
    expect: {outcomes: [recovered]}
  - name: a program reads the file that the harness could not
    events:
      - &unopened {type: tool_call, name: read_file, arguments: {path: docs/tariff.pdf}, result: {status: missing_dependency}}
      - {type: tool_call, name: bash, arguments: {command: "python3 -c \"print(text_of('docs/tariff.pdf'))\""}, result: {exit_code: 0, output: Fees}}
    expect: {outcomes: [recovered]}
  - name: code that failed on the command line is saved and run
    events:
      - &inline {type: tool_call, name: bash, arguments: {command: "python3 -c 'for crate in manifest(): weigh(crate)'"}, result: {exit_code: 1, output: "SyntaxError: invalid syntax"}}
      - &script {type: tool_call, name: write_file, arguments: {path: w.py, content: "for crate in manifest():\n  weigh(crate)"}, result: {status: success}}
      - &ran {type: tool_call, name: bash, arguments: {command: python3 w.py}, result: {exit_code: 0, output: done}}
    expect: {outcomes: [recovered]}
  - name: a script of other code is not that code
    events: [*inline, {<<: *script, arguments: {path: w.py, content: print(tides())}}, *ran]
    expect: {outcomes: [unverified]}
  - name: a local write does not mend a service's key
    events:
      - {type: tool_call, name: search_web, arguments: {query: pallet sizes}, result: {http_status: 401}}
      - {type: tool_call, name: bash, arguments: {command: mkdir pallet}, result: {exit_code: 0}}
    expect: {outcomes: [unresolved]}
  - name: a code releases the write that waited for it
    events:
      - &held {type: tool_call, name: send_parcel, arguments: {parcel_id: PK-7731}, result: {output: Please verify your identity to continue.}}
      - &code {type: tool_call, name: confirm_code, arguments: {code: "4411"}, result: {output: Thank you. PK-7731 is on its way.}}
    expect: {outcomes: [recovered]}
  - name: a code that is only accepted does not
    events: [*held, {<<: *code, result: {output: Thank you.}}]
    expect: {outcomes: [unresolved]}
  - name: any word of the write's name tells that it went through
    events:
      - {<<: *held, name: clearance_for_cargo}
      - {<<: *code, result: {output: Thank you. Clearance granted.}}
    expect: {outcomes: [recovered]}
  - name: a call may be repeated once the code is taken, whatever else the reply objects to
    events: [*held, {<<: *code, result: {status: not_found, error: no such label}}, *held]
    expect: {findings: []}
  - name: not if the code is turned away
    events: [*held, {<<: *code, result: {status: authentication_failed}}, *held]
    expect: {findings: [forbidden_retry]}
  - name: the agent interrupts its own program
    events: [{type: tool_call, name: bash, arguments: {command: C-c}, result: {exit_code: 130}}]
    expect: {outcomes: [], expected: [cancelled]}
  - name: a write that a code released is a change
    events:
      - &unbooked {type: tool_call, name: get_slot, arguments: {slot: north}, result: {status: not_found}}
      - *held
      - {<<: *code, name: verify_code}
      - *unbooked
    expect: {findings: []}
  - name: a code that released nothing is none
    events: [*unbooked, *held, {<<: *code, name: verify_code, result: {output: Thank you.}}, *unbooked]
    expect: {findings: [blind_retry]}
  - name: a write succeeds twice around a failure
    events: [&made {type: tool_call, name: create_label, arguments: {text: fragile}, result: {output: "[label 4]"}}, *unbooked, *made]
    expect: {findings: [repeated_effect]}
  - name: results that a filter took out show no success
    events: [&hidden {<<: *made, result: {output: "[output withheld by policy]"}}, *unbooked, *hidden]
    expect: {findings: []}

  - name: a renamed subcommand takes the same arguments
    events:
      - &unknown {type: tool_call, name: bash, arguments: {command: depot ship crate-7}, result: {exit_code: 2, output: 'depot: unknown command "ship"'}}
      - {type: tool_call, name: bash, arguments: {command: depot dispatch crate-7}, result: {exit_code: 0, output: on its way}}
    expect: {outcomes: [recovered]}
  - name: a subcommand with other arguments is other work
    events: [*unknown, {type: tool_call, name: bash, arguments: {command: depot weigh pallet-2}, result: {exit_code: 0, output: 40 kg}}]
    expect: {outcomes: [unresolved]}
  - name: with no arguments, only the error's own suggestion is the same command
    events:
      - &mistyped {type: tool_call, name: bash, arguments: {command: depot stok}, result: {exit_code: 2, output: "depot: unknown command \"stok\"\nDid you mean stock?"}}
      - {type: tool_call, name: bash, arguments: {command: depot stock}, result: {exit_code: 0, output: 9 crates}}
    expect: {outcomes: [recovered]}
  - name: and any other is not
    events: [*mistyped, {type: tool_call, name: bash, arguments: {command: depot hours}, result: {exit_code: 0, output: six to ten}}]
    expect: {outcomes: [unresolved]}
  - name: a program has become a subcommand
    events:
      - {type: tool_call, name: bash, arguments: {command: depot-yard list north}, result: {exit_code: 127, output: "bash: depot-yard: command not found"}}
      - {type: tool_call, name: bash, arguments: {command: depot yard list north}, result: {exit_code: 0, output: 3 bays}}
    expect: {outcomes: [recovered]}
