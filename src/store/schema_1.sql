-- Times are milliseconds since 1970 by the database's clock. Users' text is stored only inside
-- JSON, which escapes the NUL that PostgreSQL refuses.

-- One row. Every change to a model takes the next revision, so its lock also orders them.
CREATE TABLE revision (value BIGINT NOT NULL);
INSERT INTO revision VALUES (0);

-- A row outlives its model, so that no version number is used twice.
CREATE TABLE models (
    id TEXT {bytewise} PRIMARY KEY,
    last_version BIGINT NOT NULL,
    live_version BIGINT,
    revision BIGINT NOT NULL
);
CREATE INDEX models_by_revision ON models (revision);

CREATE TABLE versions (
    model_id TEXT {bytewise} NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    blob_id TEXT NOT NULL,
    blob_size BIGINT NOT NULL,
    signature TEXT NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (model_id, version)
);

CREATE TABLE blobs (
    id TEXT NOT NULL,
    piece BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    data {bytes} NOT NULL,
    PRIMARY KEY (id, piece)
);

CREATE TABLE jobs (
    id TEXT {bytewise} PRIMARY KEY,
    model_id TEXT {bytewise} NOT NULL,
    state TEXT NOT NULL,
    -- Rises with each claim, and fences out whoever held an earlier one.
    attempt BIGINT NOT NULL,
    -- Claims that were not handed back.
    tries BIGINT NOT NULL,
    lease_until BIGINT,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    -- 1 if a client is waiting for it. Such a job has no stored input.
    waited BIGINT NOT NULL,
    request TEXT,
    blob_id TEXT,
    blob_size BIGINT,
    progress TEXT,
    version BIGINT,
    error TEXT,
    idempotency_key TEXT UNIQUE,
    fingerprint TEXT
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_model ON jobs (model_id, id);
CREATE INDEX jobs_with_input ON jobs (blob_id) WHERE blob_id IS NOT NULL;
CREATE INDEX jobs_by_end ON jobs (finished_at);
