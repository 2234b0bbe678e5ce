-- Format 2 of the store, whose tables are those of format 1. docs/history.md describes the blobs.
-- Times are nanoseconds since 1970 in UTC; durations are nanoseconds.

-- One row.
CREATE TABLE store (
    seed INTEGER NOT NULL,             -- of the dictionaries' hashes
    sweeps INTEGER NOT NULL,           -- goes up when dictionary rows are deleted
    windows_written INTEGER NOT NULL,
    garbage INTEGER NOT NULL           -- samples dropped since the dictionaries were last swept
) STRICT;
INSERT INTO store VALUES (random(), 0, 0, 0);

CREATE TABLE recording (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    public_id TEXT NOT NULL UNIQUE,
    name TEXT,
    kind TEXT NOT NULL,                -- command, attached or service
    target TEXT NOT NULL,
    host TEXT NOT NULL,
    frequency INTEGER NOT NULL,
    labels TEXT NOT NULL,              -- JSON
    began INTEGER NOT NULL,
    -- store.windows_written when it began and after its last window: these tell, whatever the
    -- clock did, whether two recorders ran at once.
    first_sequence INTEGER NOT NULL,
    last_sequence INTEGER NOT NULL,
    recorded INTEGER NOT NULL DEFAULT 0,   -- the duration of all windows that it ever wrote
    alive_until INTEGER NOT NULL,      -- if nothing is heard by then, it was killed
    finished INTEGER NOT NULL DEFAULT 0,
    windows INTEGER NOT NULL DEFAULT 0     -- how many it ever wrote
) STRICT;

CREATE TABLE heartbeat (
    recording INTEGER PRIMARY KEY REFERENCES recording ON DELETE CASCADE,
    time INTEGER NOT NULL,
    health TEXT NOT NULL               -- JSON
) STRICT;

CREATE TABLE run (
    id INTEGER PRIMARY KEY,
    recording INTEGER NOT NULL REFERENCES recording ON DELETE CASCADE,
    labels TEXT NOT NULL,              -- JSON
    wall INTEGER,
    exit_status INTEGER,
    failed INTEGER NOT NULL,
    UNIQUE (recording, labels)
) STRICT;

-- Tier 0 is as recorded. A window of tier 1 (minute), 2 (hour) or 3 (day) is the exact sum of its
-- children, which it outlives. They go all at once.
CREATE TABLE window (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording INTEGER NOT NULL REFERENCES recording ON DELETE CASCADE,
    run INTEGER,
    tier INTEGER NOT NULL,
    parent INTEGER REFERENCES window ON DELETE CASCADE,
    children INTEGER NOT NULL,         -- how many are still stored
    sequence INTEGER,                  -- 1, 2, 3... in order of writing, over all recorders;
                                       -- in a summary that of its last child, or NULL
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    duration INTEGER NOT NULL,
    period INTEGER,                    -- of its CPU samples
    count INTEGER NOT NULL,            -- samples of all types
    bytes INTEGER NOT NULL             -- of its parts
) STRICT;
CREATE INDEX window_by_parent ON window (parent, recording, tier);
CREATE INDEX window_with_children ON window (tier, end) WHERE children > 0;
CREATE INDEX window_without_parent ON window (end) WHERE parent IS NULL;

-- What a window holds. window/part.rs lists the kinds.
CREATE TABLE part (
    window INTEGER NOT NULL REFERENCES window ON DELETE CASCADE,
    kind TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (window, kind)
) STRICT;

-- The dictionaries. ID 0 is the empty value and has no row; an ID is never used twice.
CREATE TABLE string (
    id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER NOT NULL UNIQUE, data BLOB NOT NULL
) STRICT;
CREATE TABLE frame (
    id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER NOT NULL UNIQUE, data BLOB NOT NULL
) STRICT;
CREATE TABLE stack (
    id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER NOT NULL UNIQUE, data BLOB NOT NULL
) STRICT;
CREATE TABLE label_set (
    id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER NOT NULL UNIQUE, data BLOB NOT NULL
) STRICT;

-- How far each push destination has got through a recording's windows of tier 0.
CREATE TABLE push_cursor (
    destination TEXT NOT NULL,
    recording INTEGER NOT NULL REFERENCES recording ON DELETE CASCADE,
    window INTEGER NOT NULL DEFAULT 0,     -- the last that was sent
    parts INTEGER NOT NULL DEFAULT 0,      -- requests that are done with, of the next one
    settled INTEGER NOT NULL DEFAULT 0,    -- how many windows were sent or dropped
    PRIMARY KEY (destination, recording)
) STRICT;
