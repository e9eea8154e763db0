-- Effects are found by names that are worked out from their stored arguments, so that a contract can change.
-- standing is the effect's: 0 if it did not occur, 1 if it occurred and was delivered, and otherwise 2.
CREATE TABLE setback_names (
    effect   TEXT NOT NULL,
    name_key TEXT NOT NULL,
    standing BIGINT NOT NULL,
    created  BIGINT NOT NULL,
    seq      BIGINT NOT NULL,
    PRIMARY KEY (effect, name_key)
);
CREATE INDEX setback_names_by_name ON setback_names (name_key, standing, created, seq);

-- The views in which a tool's effects are named. Until one is complete, it covers those up to the id in reached.
-- An empty view only records that a tool has effects.
CREATE TABLE setback_views (
    view_key TEXT PRIMARY KEY,
    tool     TEXT NOT NULL,
    view     TEXT NOT NULL,
    reached  TEXT NOT NULL,
    complete BIGINT NOT NULL
);
CREATE INDEX setback_views_by_tool ON setback_views (substr(tool, 1, 200));
INSERT INTO setback_views SELECT min(id), tool, '', '', 1 FROM setback_effects GROUP BY tool;

DROP INDEX setback_effects_by_identity;
DROP INDEX setback_effects_by_call;
DROP INDEX setback_effects_unfinished;
ALTER TABLE setback_effects DROP COLUMN identity_key;
ALTER TABLE setback_effects DROP COLUMN generation;
ALTER TABLE setback_effects DROP COLUMN tool_key;
ALTER TABLE setback_effects DROP COLUMN call_key;
ALTER TABLE setback_effects DROP COLUMN outstanding;
-- A whole name may be too long to index.
CREATE INDEX setback_effects_by_tool ON setback_effects (substr(tool, 1, 200), id);
CREATE INDEX setback_effects_unfinished ON setback_effects (substr(tool, 1, 200)) WHERE unfinished = 1;

ALTER TABLE setback_effects RENAME COLUMN approved TO approved_at;
UPDATE setback_effects SET approved_at = key_saved WHERE approved_at = 1;

-- A caller of '*' was not recorded, and may be anyone.
ALTER TABLE setback_effects ADD COLUMN caller TEXT NOT NULL DEFAULT '*';
ALTER TABLE setback_effects ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE setback_effects ADD COLUMN told TEXT NOT NULL DEFAULT 'null';
ALTER TABLE setback_runs ADD COLUMN caller TEXT NOT NULL DEFAULT '*';
ALTER TABLE setback_runs ADD COLUMN restarts BIGINT NOT NULL DEFAULT 0;
