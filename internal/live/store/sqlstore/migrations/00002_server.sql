-- What setback serve adds to the ledger.

CREATE TABLE setback_tokens (
    digest  TEXT PRIMARY KEY,
    name    TEXT NOT NULL,
    role    TEXT NOT NULL,
    form    TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

-- told is how far the outbox has got with an escalation: 0 nowhere, 1 announced, 2 reminded of, 3 finished.
ALTER TABLE setback_escalations ADD COLUMN told BIGINT NOT NULL DEFAULT 0;
ALTER TABLE setback_escalations ADD COLUMN notified BIGINT NOT NULL DEFAULT 0;
CREATE INDEX setback_escalations_to_tell ON setback_escalations (told, created) WHERE told < 2;
CREATE INDEX setback_escalations_to_watch ON setback_escalations (state, deadline) WHERE told IN (1, 2);

-- scheduled is when a message was first due.
CREATE TABLE setback_messages (
    id          TEXT PRIMARY KEY,
    destination TEXT NOT NULL,
    news        TEXT NOT NULL,
    group_key   TEXT NOT NULL,
    generation  BIGINT NOT NULL,
    state       TEXT NOT NULL,
    letters     BIGINT NOT NULL,
    attempts    BIGINT NOT NULL,
    created     BIGINT NOT NULL,
    scheduled   BIGINT NOT NULL,
    due         BIGINT NOT NULL
);
CREATE INDEX setback_messages_queued ON setback_messages (destination, due) WHERE state = 'queued';
CREATE UNIQUE INDEX setback_messages_by_group ON setback_messages (group_key, generation);
CREATE INDEX setback_messages_by_age ON setback_messages (created);

CREATE TABLE setback_letters (
    message    TEXT NOT NULL,
    earlier    BIGINT NOT NULL,
    escalation TEXT NOT NULL,
    content    TEXT NOT NULL,
    PRIMARY KEY (message, earlier)
);

-- due is 0 for a trace that needs no audit of its own. leased is when another replica may take one over.
CREATE TABLE setback_traces (
    id           TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    ended        BIGINT NOT NULL,
    spans        BIGINT NOT NULL,
    bytes        BIGINT NOT NULL,
    updated      BIGINT NOT NULL,
    due          BIGINT NOT NULL,
    leased       BIGINT NOT NULL
);
CREATE INDEX setback_traces_by_conversation ON setback_traces (conversation, updated) WHERE conversation <> '';
CREATE INDEX setback_traces_due ON setback_traces (due) WHERE due > 0;
CREATE INDEX setback_traces_by_age ON setback_traces (updated);

CREATE TABLE setback_spans (
    trace    TEXT NOT NULL,
    digest   BIGINT NOT NULL,
    received BIGINT NOT NULL,
    data     BYTEA NOT NULL,
    PRIMARY KEY (trace, digest)
);

CREATE TABLE setback_audits (
    run       TEXT PRIMARY KEY,
    audited   BIGINT NOT NULL,
    status    TEXT NOT NULL,
    severity  TEXT NOT NULL,
    spans     BIGINT NOT NULL,
    calls     BIGINT NOT NULL,
    episodes  BIGINT NOT NULL,
    eligible  BIGINT NOT NULL,
    recovered BIGINT NOT NULL,
    findings  BIGINT NOT NULL,
    request   TEXT NOT NULL,
    result    BYTEA NOT NULL
);
CREATE INDEX setback_audits_by_age ON setback_audits (audited, run);
CREATE INDEX setback_audits_with_findings ON setback_audits (audited, run) WHERE findings > 0;
