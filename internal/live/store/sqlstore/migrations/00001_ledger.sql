-- Times are nanoseconds since 1970, or 0 for none. Flags are 0 or 1.
-- A column named *_key is a hash of texts that may be too long to index.

CREATE TABLE setback_runs (
    id         TEXT PRIMARY KEY,
    task       TEXT NOT NULL,
    status     TEXT NOT NULL,
    progress   TEXT NOT NULL,
    cost       DOUBLE PRECISION NOT NULL,
    stopped_by TEXT NOT NULL,
    events     BIGINT NOT NULL,
    created    BIGINT NOT NULL,
    updated    BIGINT NOT NULL,
    seq        BIGINT NOT NULL
);
CREATE INDEX setback_runs_by_activity ON setback_runs (updated, seq);

-- A row holds the events of one journal, a line each.
CREATE TABLE setback_events (
    run     TEXT NOT NULL,
    earlier BIGINT NOT NULL,
    count   BIGINT NOT NULL,
    lines   TEXT NOT NULL,
    PRIMARY KEY (run, earlier)
);

CREATE TABLE setback_effects (
    id              TEXT PRIMARY KEY,
    identity_key    TEXT NOT NULL,
    generation      BIGINT NOT NULL,
    tool_key        TEXT NOT NULL,
    call_key        TEXT NOT NULL,
    unfinished      BIGINT NOT NULL,
    outstanding     BIGINT NOT NULL,
    state           TEXT NOT NULL,
    fence           BIGINT NOT NULL,
    refuted         BIGINT NOT NULL,
    attempts        BIGINT NOT NULL,
    tries           TEXT NOT NULL,
    delivered       BIGINT NOT NULL,
    approved        BIGINT NOT NULL,
    settled_by      TEXT NOT NULL,
    created         BIGINT NOT NULL,
    seq             BIGINT NOT NULL,
    updated         BIGINT NOT NULL,
    key_saved       BIGINT NOT NULL,
    quiet_since     BIGINT NOT NULL,
    settled         BIGINT NOT NULL,
    run             TEXT NOT NULL,
    step            TEXT NOT NULL,
    scope           TEXT NOT NULL,
    tool            TEXT NOT NULL,
    via             TEXT NOT NULL,
    exact           TEXT NOT NULL,
    fingerprint     TEXT NOT NULL,
    identity        TEXT NOT NULL,
    identity_window BIGINT NOT NULL,
    idempotency_key TEXT NOT NULL,
    retention       BIGINT NOT NULL,
    is_repeatable   BIGINT NOT NULL,
    is_exclusive    BIGINT NOT NULL,
    cleanup         TEXT NOT NULL,
    note            TEXT NOT NULL,
    arguments       TEXT NOT NULL,
    result          TEXT NOT NULL
);
CREATE UNIQUE INDEX setback_effects_by_identity ON setback_effects (identity_key, generation) WHERE generation > 0;
CREATE INDEX setback_effects_by_call ON setback_effects (call_key, outstanding, created, seq);
CREATE INDEX setback_effects_unfinished ON setback_effects (tool_key) WHERE unfinished = 1;

-- A tie with an empty step_key belongs to the run as a whole.
CREATE TABLE setback_ties (
    run      TEXT NOT NULL,
    step_key TEXT NOT NULL,
    effect   TEXT NOT NULL,
    PRIMARY KEY (run, step_key, effect)
);
CREATE INDEX setback_ties_by_effect ON setback_ties (effect);

CREATE TABLE setback_kept (
    run         TEXT NOT NULL,
    step_key    TEXT NOT NULL,
    step        TEXT NOT NULL,
    tool        TEXT NOT NULL,
    via         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    degraded    TEXT NOT NULL,
    result      TEXT NOT NULL,
    PRIMARY KEY (run, step_key)
);

-- A state of 'open' reads as expired once the deadline has passed.
CREATE TABLE setback_escalations (
    id         TEXT PRIMARY KEY,
    topic_key  TEXT NOT NULL,
    state      TEXT NOT NULL,
    closed     BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    run        TEXT NOT NULL,
    effect     TEXT NOT NULL,
    lifetime   BIGINT NOT NULL,
    failed_at  BIGINT NOT NULL,
    created    BIGINT NOT NULL,
    seq        BIGINT NOT NULL,
    updated    BIGINT NOT NULL,
    seen       BIGINT NOT NULL,
    deadline   BIGINT NOT NULL,
    decided_at BIGINT NOT NULL,
    choice     TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    answer     TEXT NOT NULL,
    topic      TEXT NOT NULL,
    step       TEXT NOT NULL,
    tool       TEXT NOT NULL,
    class      TEXT NOT NULL,
    routes     TEXT NOT NULL,
    brief      TEXT NOT NULL
);
CREATE UNIQUE INDEX setback_escalations_by_topic ON setback_escalations (topic_key) WHERE closed = 0;
CREATE INDEX setback_escalations_by_effect ON setback_escalations (effect) WHERE closed = 0 AND effect != '';
CREATE INDEX setback_escalations_by_run ON setback_escalations (run);
CREATE INDEX setback_escalations_by_age ON setback_escalations (created, seq);
CREATE INDEX setback_escalations_open ON setback_escalations (created, seq) WHERE state = 'open';
