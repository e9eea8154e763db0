CREATE TABLE setback_audits (
    run text NOT NULL,
    audited bigint NOT NULL,
    status text NOT NULL,
    severity text NOT NULL,
    spans bigint NOT NULL,
    calls bigint NOT NULL,
    episodes bigint NOT NULL,
    eligible bigint NOT NULL,
    recovered bigint NOT NULL,
    findings bigint NOT NULL,
    request text NOT NULL,
    result bytea NOT NULL
);
CREATE TABLE setback_effects (
    id text NOT NULL,
    identity_key text NOT NULL,
    generation bigint NOT NULL,
    tool_key text NOT NULL,
    call_key text NOT NULL,
    unfinished bigint NOT NULL,
    outstanding bigint NOT NULL,
    state text NOT NULL,
    fence bigint NOT NULL,
    refuted bigint NOT NULL,
    attempts bigint NOT NULL,
    tries text NOT NULL,
    delivered bigint NOT NULL,
    approved bigint NOT NULL,
    settled_by text NOT NULL,
    created bigint NOT NULL,
    seq bigint NOT NULL,
    updated bigint NOT NULL,
    key_saved bigint NOT NULL,
    quiet_since bigint NOT NULL,
    settled bigint NOT NULL,
    run text NOT NULL,
    step text NOT NULL,
    scope text NOT NULL,
    tool text NOT NULL,
    via text NOT NULL,
    exact text NOT NULL,
    fingerprint text NOT NULL,
    identity text NOT NULL,
    identity_window bigint NOT NULL,
    idempotency_key text NOT NULL,
    retention bigint NOT NULL,
    is_repeatable bigint NOT NULL,
    is_exclusive bigint NOT NULL,
    cleanup text NOT NULL,
    note text NOT NULL,
    arguments text NOT NULL,
    result text NOT NULL
);
CREATE TABLE setback_escalations (
    id text NOT NULL,
    topic_key text NOT NULL,
    state text NOT NULL,
    closed bigint NOT NULL,
    kind text NOT NULL,
    run text NOT NULL,
    effect text NOT NULL,
    lifetime bigint NOT NULL,
    failed_at bigint NOT NULL,
    created bigint NOT NULL,
    seq bigint NOT NULL,
    updated bigint NOT NULL,
    seen bigint NOT NULL,
    deadline bigint NOT NULL,
    decided_at bigint NOT NULL,
    choice text NOT NULL,
    decided_by text NOT NULL,
    answer text NOT NULL,
    topic text NOT NULL,
    step text NOT NULL,
    tool text NOT NULL,
    class text NOT NULL,
    routes text NOT NULL,
    brief text NOT NULL,
    told bigint DEFAULT 0 NOT NULL,
    notified bigint DEFAULT 0 NOT NULL
);
CREATE TABLE setback_events (
    run text NOT NULL,
    earlier bigint NOT NULL,
    count bigint NOT NULL,
    lines text NOT NULL
);
CREATE TABLE setback_kept (
    run text NOT NULL,
    step_key text NOT NULL,
    step text NOT NULL,
    tool text NOT NULL,
    via text NOT NULL,
    fingerprint text NOT NULL,
    degraded text NOT NULL,
    result text NOT NULL
);
CREATE TABLE setback_letters (
    message text NOT NULL,
    earlier bigint NOT NULL,
    escalation text NOT NULL,
    content text NOT NULL
);
CREATE TABLE setback_messages (
    id text NOT NULL,
    destination text NOT NULL,
    news text NOT NULL,
    group_key text NOT NULL,
    generation bigint NOT NULL,
    state text NOT NULL,
    letters bigint NOT NULL,
    attempts bigint NOT NULL,
    created bigint NOT NULL,
    scheduled bigint NOT NULL,
    due bigint NOT NULL
);
CREATE TABLE setback_receipts (
    token text NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE setback_runs (
    id text NOT NULL,
    task text NOT NULL,
    status text NOT NULL,
    progress text NOT NULL,
    cost double precision NOT NULL,
    stopped_by text NOT NULL,
    events bigint NOT NULL,
    created bigint NOT NULL,
    updated bigint NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE setback_schema (
    version bigint NOT NULL,
    applied bigint NOT NULL
);
CREATE TABLE setback_spans (
    trace text NOT NULL,
    digest bigint NOT NULL,
    received bigint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE setback_ties (
    run text NOT NULL,
    step_key text NOT NULL,
    effect text NOT NULL
);
CREATE TABLE setback_tokens (
    digest text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    form text NOT NULL,
    created bigint NOT NULL,
    expires bigint NOT NULL
);
CREATE TABLE setback_traces (
    id text NOT NULL,
    conversation text NOT NULL,
    ended bigint NOT NULL,
    spans bigint NOT NULL,
    bytes bigint NOT NULL,
    updated bigint NOT NULL,
    due bigint NOT NULL,
    leased bigint NOT NULL
);
INSERT INTO setback_effects (id, identity_key, generation, tool_key, call_key, unfinished, outstanding, state, fence, refuted, attempts, tries, delivered, approved, settled_by, created, seq, updated, key_saved, quiet_since, settled, run, step, scope, tool, via, exact, fingerprint, identity, identity_window, idempotency_key, retention, is_repeatable, is_exclusive, cleanup, note, arguments, result) VALUES ('eff_mhihvissu4p2ql4j', 'sD0o9XlLYD-F9kfqPxEQiWNL', 1, 'rIVc3UFK6mVN0N27gqYTJ0zm', '8bcGzVyAhUuHKBYw-ElWFiVV', 0, 0, 'occurred', 3, 0, 1, '[{"fence":1,"shows":"occurred","lease":"2026-12-25T16:01:50.263574Z","token":"gazg73dxaqjnfzzj"}]', 1, 0, 'attempt', 1798214480263574000, 3, 1798214480267289000, 1798214480263574000, 1798214480267289000, 1798214480267289000, 'stored', 'paid', 'run:stored', 'issue_refund', 'issue_refund', '5ddf0c01b324d6efb8ebf64f932de1d2', '5ddf0c01b324d6efb8ebf64f932de1d2', 'cfda586662bb1a1bb1c93239a8f375e8', 0, 'X44ESVNLQ2SV3BJ6FFSJLW5CSL', 86400000000000, 0, 0, 'Reverse the refund', '', '{"order":"1","amount":64.5}', '"result of paid ✓"');
INSERT INTO setback_effects (id, identity_key, generation, tool_key, call_key, unfinished, outstanding, state, fence, refuted, attempts, tries, delivered, approved, settled_by, created, seq, updated, key_saved, quiet_since, settled, run, step, scope, tool, via, exact, fingerprint, identity, identity_window, idempotency_key, retention, is_repeatable, is_exclusive, cleanup, note, arguments, result) VALUES ('eff_kfyg2cbrfcvk6j56', 'xPlyQLHWdRycWyfQQEsLWFlU', 0, '8kl_fdzx1nxrWHWCEwLYrrNu', 'v1EWMxdC6DkShZlrC_9S0Uho', 1, 1, 'unknown', 3, 0, 1, '[{"fence":1,"shows":"unknown","lease":"2026-12-25T16:01:50.273801Z","token":"apes6emegd56iksb"}]', 0, 0, 'attempt', 1798214480273801000, 6, 1798214480276678000, 1798214480273801000, 1798214480276678000, 0, 'stored', 'lost', 'run:stored', 'send_email', 'send_email', '7d7ee8e43e0b3b4adcac0082c4e8bd9b', '7d7ee8e43e0b3b4adcac0082c4e8bd9b', '', 0, 'HFVGYVB2BXPDBYMWHZEWTTJTZW', 0, 0, 0, '', 'context deadline exceeded', '{"order":"2","amount":0}', '');
INSERT INTO setback_escalations (id, topic_key, state, closed, kind, run, effect, lifetime, failed_at, created, seq, updated, seen, deadline, decided_at, choice, decided_by, answer, topic, step, tool, class, routes, brief, told, notified) VALUES ('esc_jwktqxelo2dmmwyl', 'BQeISu6ZWU1pNwbAK9FXP2oI', 'open', 0, 'unknown_effect', 'stored', 'eff_kfyg2cbrfcvk6j56', 0, 1798214480276315444, 1798214480278135000, 9, 1798214480278135000, 0, 0, 0, '', '', '', 'unknown_effect:eff_kfyg2cbrfcvk6j56', 'lost', 'send_email', 'timeout', '["default"]', '{"summary":"send_email may or may not have taken effect. The contract has no status check for it.","arguments":"{\"order\":\"2\",\"amount\":0}","message":"context deadline exceeded","record":{"location":"external_dependency","effect":"unknown","retry":"after_verification","next":"verify"},"tried":["16:01:20 send_email: timeout"],"effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}],"needs":"Find out whether it took effect, and mark it as done or not done.","check":"Look in the system behind send_email.","silence":"It stays blocked, and is not sent again."}', 0, 0);
INSERT INTO setback_escalations (id, topic_key, state, closed, kind, run, effect, lifetime, failed_at, created, seq, updated, seen, deadline, decided_at, choice, decided_by, answer, topic, step, tool, class, routes, brief, told, notified) VALUES ('esc_s2r5is4pohm3vhgz', 'YlbZV79ZLBIIIohm3NBoek5X', 'open', 0, 'approval', 'stored', '', 3153600000000000000, 1798214480282967357, 1798214480283267000, 13, 1798214480283267000, 0, 4951814480283267000, 0, '', '', '', 'approval:888141df0599105a001cfa664fc98ddb', 'held', 'issue_refund', 'approval_required', '["default"]', '{"summary":"issue_refund needs approval before it is sent.","arguments":"{\"order\":\"3\",\"amount\":900}","record":{"location":"authorization","effect":"not_occurred","retry":"after_change","next":"needs_approval"},"effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}],"needs":"Approve or deny this call, with exactly these arguments.","silence":"The request expires, and the call is not sent."}', 0, 0);
INSERT INTO setback_escalations (id, topic_key, state, closed, kind, run, effect, lifetime, failed_at, created, seq, updated, seen, deadline, decided_at, choice, decided_by, answer, topic, step, tool, class, routes, brief, told, notified) VALUES ('esc_eokr5jf7xswcpyx4', 'uz9uD-rcwy7jHN1V46WfwPty', 'decided', 0, 'approval', 'stored', '', 3153600000000000000, 1798214480286532419, 1798214480286791000, 17, 1798214480288524000, 0, 4951814480286791000, 1798214480288524000, 'approve', 'operator', '', 'approval:549bcc05c4672d554aa5f06f7d9204bd', 'approved', 'issue_refund', 'approval_required', '["default"]', '{"summary":"issue_refund needs approval before it is sent.","arguments":"{\"order\":\"4\",\"amount\":900}","record":{"location":"authorization","effect":"not_occurred","retry":"after_change","next":"needs_approval"},"effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}],"needs":"Approve or deny this call, with exactly these arguments.","silence":"The request expires, and the call is not sent."}', 0, 0);
INSERT INTO setback_escalations (id, topic_key, state, closed, kind, run, effect, lifetime, failed_at, created, seq, updated, seen, deadline, decided_at, choice, decided_by, answer, topic, step, tool, class, routes, brief, told, notified) VALUES ('esc_c5fbpbjhwf5xpzor', '_oZW9niH60wNB2udo3S2E3SY', 'decided', 0, 'approval', 'stored', '', 3153600000000000000, 1798214480290992104, 1798214480291236000, 21, 1798214480292320000, 0, 4951814480291236000, 1798214480292320000, 'deny', 'operator', '', 'approval:e45e5ffbdeb51919ac3e90679e9a827a', 'denied', 'issue_refund', 'approval_required', '["default"]', '{"summary":"issue_refund needs approval before it is sent.","arguments":"{\"order\":\"5\",\"amount\":900}","record":{"location":"authorization","effect":"not_occurred","retry":"after_change","next":"needs_approval"},"effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}],"needs":"Approve or deny this call, with exactly these arguments.","silence":"The request expires, and the call is not sent."}', 0, 0);
INSERT INTO setback_events (run, earlier, count, lines) VALUES ('stored', 0, 5, '{"type":"run_start","run_id":"stored","time":"2026-12-25T16:01:20.254408553Z","contract":"0f831ac65c528141"}
{"type":"tool_call","run_id":"stored","id":"140c8m-1","time":"2026-12-25T16:01:20.255642589Z","duration_ms":0.64963,"name":"get_order","arguments":{"order":"1","amount":0},"arguments_hash":"4f10c2e4b947c17dac115493c53ad1a3","step":"kept","tool_effect":"read","result":{"status":"timeout","error":"context deadline exceeded"}}
{"type":"recovery_decision","run_id":"stored","time":"2026-12-25T16:01:20.256916365Z","after_event_id":"140c8m-1","error_class":"timeout","decision":"retry_same_call","reason":"timeout usually passes, so the same call may be sent again after a delay.","attempt":1,"max_attempts":3,"budget_remaining":2,"next_step":{"name":"get_order","arguments_hash":"4f10c2e4b947c17dac115493c53ad1a3"}}
{"type":"progress","run_id":"stored","time":"2026-12-25T16:01:20.256931645Z","text":"retrying 1 / 2: get_order failed with timeout"}
{"type":"tool_call","run_id":"stored","id":"140c8m-2","time":"2026-12-25T16:01:20.257995582Z","duration_ms":0.013827,"name":"get_order","arguments":{"order":"1","amount":0},"arguments_hash":"4f10c2e4b947c17dac115493c53ad1a3","step":"kept","tool_effect":"read","result":{"status":"success","output":"\"result of kept ✓\""}}');
INSERT INTO setback_events (run, earlier, count, lines) VALUES ('stored', 5, 1, '{"type":"tool_call","run_id":"stored","id":"140c8m-3","time":"2026-12-25T16:01:20.263324423Z","duration_ms":3.728617,"name":"issue_refund","arguments":{"order":"1","amount":64.5},"arguments_hash":"5ddf0c01b324d6efb8ebf64f932de1d2","idempotency_key":"X44ESVNLQ2SV3BJ6FFSJLW5CSL","step":"paid","tool_effect":"irreversible","result":{"status":"success","output":"\"result of paid ✓\""}}');
INSERT INTO setback_events (run, earlier, count, lines) VALUES ('stored', 6, 3, '{"type":"tool_call","run_id":"stored","id":"140c8m-4","time":"2026-12-25T16:01:20.273092443Z","duration_ms":3.170486,"name":"send_email","arguments":{"order":"2","amount":0},"arguments_hash":"7d7ee8e43e0b3b4adcac0082c4e8bd9b","step":"lost","tool_effect":"irreversible","result":{"status":"timeout","error":"context deadline exceeded","effect":"unknown"}}
{"type":"recovery_decision","run_id":"stored","time":"2026-12-25T16:01:20.276376116Z","after_event_id":"140c8m-4","error_class":"timeout","decision":"escalate_to_human","reason":"The write may have taken effect, so it is not sent again. The contract has no status check for it.","attempt":1,"max_attempts":1,"budget_remaining":0}
{"type":"escalation","run_id":"stored","time":"2026-12-25T16:01:20.276411613Z","after_event_id":"140c8m-4","step":"lost","needs":"Find out whether it took effect, and mark it as done or not done.","record":{"location":"external_dependency","effect":"unknown","retry":"after_verification","next":"verify","effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}]},"text":"send_email may or may not have taken effect. The contract has no status check for it."}');
INSERT INTO setback_events (run, earlier, count, lines) VALUES ('stored', 9, 2, '{"type":"note","run_id":"stored","id":"140c8m-5","time":"2026-12-25T16:01:20.28303568Z","text":"issue_refund is held for approval: {\"order\":\"3\",\"amount\":900}"}
{"type":"escalation","run_id":"stored","time":"2026-12-25T16:01:20.283060423Z","after_event_id":"140c8m-5","step":"held","needs":"Approve or deny this call, with exactly these arguments.","record":{"location":"authorization","effect":"not_occurred","retry":"after_change","next":"needs_approval","effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}]},"text":"issue_refund needs approval before it is sent."}');
INSERT INTO setback_events (run, earlier, count, lines) VALUES ('stored', 11, 2, '{"type":"note","run_id":"stored","id":"140c8m-6","time":"2026-12-25T16:01:20.286570204Z","text":"issue_refund is held for approval: {\"order\":\"4\",\"amount\":900}"}
{"type":"escalation","run_id":"stored","time":"2026-12-25T16:01:20.286591419Z","after_event_id":"140c8m-6","step":"approved","needs":"Approve or deny this call, with exactly these arguments.","record":{"location":"authorization","effect":"not_occurred","retry":"after_change","next":"needs_approval","effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}]},"text":"issue_refund needs approval before it is sent."}');
INSERT INTO setback_events (run, earlier, count, lines) VALUES ('stored', 13, 2, '{"type":"note","run_id":"stored","id":"140c8m-7","time":"2026-12-25T16:01:20.291013873Z","text":"issue_refund is held for approval: {\"order\":\"5\",\"amount\":900}"}
{"type":"escalation","run_id":"stored","time":"2026-12-25T16:01:20.291032763Z","after_event_id":"140c8m-7","step":"denied","needs":"Approve or deny this call, with exactly these arguments.","record":{"location":"authorization","effect":"not_occurred","retry":"after_change","next":"needs_approval","effects":[{"step":"paid","tool":"issue_refund","effect":"occurred","cleanup":"Reverse the refund"},{"step":"lost","tool":"send_email","effect":"unknown"}]},"text":"issue_refund needs approval before it is sent."}');
INSERT INTO setback_events (run, earlier, count, lines) VALUES ('stored', 15, 1, '{"type":"run_end","run_id":"stored","time":"2026-12-25T16:01:20.293107645Z","status":"waiting"}');
INSERT INTO setback_kept (run, step_key, step, tool, via, fingerprint, degraded, result) VALUES ('stored', 'bfv-r5IbXOZ7jZQu11bvILm1', 'kept', 'get_order', 'get_order', '4f10c2e4b947c17dac115493c53ad1a3', '', '"result of kept ✓"');
INSERT INTO setback_receipts (token, at) VALUES ('HJSYJKKS3PWADAPUZ3LAL3TQHH', 1798214480261259000);
INSERT INTO setback_receipts (token, at) VALUES ('QPPFWILA6F747E6QSR5YTR644I', 1798214480263574000);
INSERT INTO setback_receipts (token, at) VALUES ('E4V7C6KQQMBVB4ILD7AOANDDYG', 1798214480267289000);
INSERT INTO setback_receipts (token, at) VALUES ('K7BDF6EVP6JDGHAEJANJKEJKVN', 1798214480273801000);
INSERT INTO setback_receipts (token, at) VALUES ('BK2N2BKJS43OZHQ47NUDNV5B4V', 1798214480276678000);
INSERT INTO setback_receipts (token, at) VALUES ('YPPB4L5KBIN2ZZOAQ2I3LH6LLH', 1798214480278135000);
INSERT INTO setback_receipts (token, at) VALUES ('YNT2ZLUOT4QU4XH2ZHGOBXJUQZ', 1798214480281072000);
INSERT INTO setback_receipts (token, at) VALUES ('KYBC4TCUO2YUKOPJ3TBAZGNDDE', 1798214480283267000);
INSERT INTO setback_receipts (token, at) VALUES ('JBXRM2ABZXKQMJ3PNPFWXNDMR5', 1798214480285104000);
INSERT INTO setback_receipts (token, at) VALUES ('TTLH4QD74FDJKU6KCCRUSKGF54', 1798214480286791000);
INSERT INTO setback_receipts (token, at) VALUES ('ZUYKV2ASIG7HHFE275SSP4NYDO', 1798214480288524000);
INSERT INTO setback_receipts (token, at) VALUES ('BZ3KASMHC6IAPES3TPYRU2HEP2', 1798214480289910000);
INSERT INTO setback_receipts (token, at) VALUES ('5TDSKQFJOLTHR4O6OXHHNRF4E3', 1798214480291236000);
INSERT INTO setback_receipts (token, at) VALUES ('YXHXDTKFNACOGW7LGP36457JRH', 1798214480292320000);
INSERT INTO setback_receipts (token, at) VALUES ('3R2JO5DIJSDKKRYK4XSMDJAKNV', 1798214480293218000);
INSERT INTO setback_runs (id, task, status, progress, cost, stopped_by, events, created, updated, seq) VALUES ('stored', '', 'waiting', '', 0, '', 16, 1798214480261259000, 1798214480293218000, 22);
INSERT INTO setback_schema (version, applied) VALUES (1, 1798214480216771000);
INSERT INTO setback_schema (version, applied) VALUES (2, 1798214480216771000);
INSERT INTO setback_ties (run, step_key, effect) VALUES ('stored', '8mqgFHT6mUdmBi3yNM63-Y-z', 'eff_mhihvissu4p2ql4j');
INSERT INTO setback_ties (run, step_key, effect) VALUES ('stored', '5gOu_l4hxGrUNrEnC7tXAD6-', 'eff_kfyg2cbrfcvk6j56');
ALTER TABLE ONLY setback_audits
    ADD CONSTRAINT setback_audits_pkey PRIMARY KEY (run);
ALTER TABLE ONLY setback_effects
    ADD CONSTRAINT setback_effects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY setback_escalations
    ADD CONSTRAINT setback_escalations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY setback_events
    ADD CONSTRAINT setback_events_pkey PRIMARY KEY (run, earlier);
ALTER TABLE ONLY setback_kept
    ADD CONSTRAINT setback_kept_pkey PRIMARY KEY (run, step_key);
ALTER TABLE ONLY setback_letters
    ADD CONSTRAINT setback_letters_pkey PRIMARY KEY (message, earlier);
ALTER TABLE ONLY setback_messages
    ADD CONSTRAINT setback_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY setback_receipts
    ADD CONSTRAINT setback_receipts_pkey PRIMARY KEY (token);
ALTER TABLE ONLY setback_runs
    ADD CONSTRAINT setback_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY setback_schema
    ADD CONSTRAINT setback_schema_pkey PRIMARY KEY (version);
ALTER TABLE ONLY setback_spans
    ADD CONSTRAINT setback_spans_pkey PRIMARY KEY (trace, digest);
ALTER TABLE ONLY setback_ties
    ADD CONSTRAINT setback_ties_pkey PRIMARY KEY (run, step_key, effect);
ALTER TABLE ONLY setback_tokens
    ADD CONSTRAINT setback_tokens_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY setback_traces
    ADD CONSTRAINT setback_traces_pkey PRIMARY KEY (id);
CREATE INDEX setback_audits_by_age ON setback_audits USING btree (audited, run);
CREATE INDEX setback_audits_with_findings ON setback_audits USING btree (audited, run) WHERE (findings > 0);
CREATE INDEX setback_effects_by_call ON setback_effects USING btree (call_key, outstanding, created, seq);
CREATE UNIQUE INDEX setback_effects_by_identity ON setback_effects USING btree (identity_key, generation) WHERE (generation > 0);
CREATE INDEX setback_effects_unfinished ON setback_effects USING btree (tool_key) WHERE (unfinished = 1);
CREATE INDEX setback_escalations_by_age ON setback_escalations USING btree (created, seq);
CREATE INDEX setback_escalations_by_effect ON setback_escalations USING btree (effect) WHERE ((closed = 0) AND (effect <> ''::text));
CREATE INDEX setback_escalations_by_run ON setback_escalations USING btree (run);
CREATE UNIQUE INDEX setback_escalations_by_topic ON setback_escalations USING btree (topic_key) WHERE (closed = 0);
CREATE INDEX setback_escalations_open ON setback_escalations USING btree (created, seq) WHERE (state = 'open'::text);
CREATE INDEX setback_escalations_to_tell ON setback_escalations USING btree (told, created) WHERE (told < 2);
CREATE INDEX setback_escalations_to_watch ON setback_escalations USING btree (state, deadline) WHERE (told = ANY (ARRAY[(1)::bigint, (2)::bigint]));
CREATE INDEX setback_messages_by_age ON setback_messages USING btree (created);
CREATE UNIQUE INDEX setback_messages_by_group ON setback_messages USING btree (group_key, generation);
CREATE INDEX setback_messages_queued ON setback_messages USING btree (destination, due) WHERE (state = 'queued'::text);
CREATE INDEX setback_runs_by_activity ON setback_runs USING btree (updated, seq);
CREATE INDEX setback_ties_by_effect ON setback_ties USING btree (effect);
CREATE INDEX setback_traces_by_age ON setback_traces USING btree (updated);
CREATE INDEX setback_traces_by_conversation ON setback_traces USING btree (conversation, updated) WHERE (conversation <> ''::text);
CREATE INDEX setback_traces_due ON setback_traces USING btree (due) WHERE (due > 0);
