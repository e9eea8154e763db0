-- What the processes of one run share. cost and calls are those of its latest execution.
ALTER TABLE setback_runs ADD COLUMN execution BIGINT NOT NULL DEFAULT 0;
ALTER TABLE setback_runs ADD COLUMN finished BIGINT NOT NULL DEFAULT 0;
ALTER TABLE setback_runs ADD COLUMN announced BIGINT NOT NULL DEFAULT 0;
ALTER TABLE setback_runs ADD COLUMN start BIGINT NOT NULL DEFAULT 0;
ALTER TABLE setback_runs ADD COLUMN calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE setback_runs ADD COLUMN forgiven_cost DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE setback_runs ADD COLUMN forgiven_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE setback_runs ADD COLUMN halts TEXT NOT NULL DEFAULT 'null';
UPDATE setback_runs SET finished = 1 WHERE status NOT IN ('running', 'waiting');

-- An execution starts with the latest journal whose first event is a run_start that is not marked as resumed.
UPDATE setback_runs SET start = coalesce((
    SELECT max(earlier) FROM setback_events
    WHERE run = setback_runs.id AND lines LIKE '{"type":"run_start"%' AND lines NOT LIKE '%,"contract":"________________","resumed":true}%'
), 0) WHERE finished = 0;

ALTER TABLE setback_effects ADD COLUMN undo TEXT NOT NULL DEFAULT 'null';
ALTER TABLE setback_effects ADD COLUMN undo_state TEXT NOT NULL DEFAULT '';
ALTER TABLE setback_effects ADD COLUMN undoes TEXT NOT NULL DEFAULT '';
ALTER TABLE setback_effects ADD COLUMN renamed TEXT NOT NULL DEFAULT '';
CREATE INDEX setback_escalations_approved ON setback_escalations (created, seq) WHERE state = 'open' AND choice = 'approve';

-- The name of a series now has the standing 3, whatever its effect's. Each tool's next write files its effects again.
DELETE FROM setback_names;
UPDATE setback_views SET reached = '', complete = 0 WHERE view != '';
