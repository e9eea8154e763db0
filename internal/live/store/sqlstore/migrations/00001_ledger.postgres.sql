-- Every transaction leaves a receipt, so that a client whose connection broke can learn whether it committed.
CREATE TABLE setback_receipts (
    token TEXT PRIMARY KEY,
    at    BIGINT NOT NULL
);
