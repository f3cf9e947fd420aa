-- Version 1. A time is in milliseconds since 1970, and `gateway` is a process id.

CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    server TEXT NOT NULL, -- Empty if the name led to none.
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    microseconds INTEGER NOT NULL,
    agent TEXT,
    client TEXT,
    gateway INTEGER NOT NULL,
    arguments_bytes INTEGER NOT NULL,
    result_bytes INTEGER NOT NULL,
    error TEXT
);
CREATE INDEX calls_by_time ON calls (time);

-- Apart from the calls, so that a search through those has little to read.
CREATE TABLE contents (
    call INTEGER PRIMARY KEY,
    arguments TEXT NOT NULL,
    result TEXT
);

-- The calls of each full block of 4,096 ids again, grouped by all that they are searched for. A query reads these in
-- their place. A block's rows go when any of its calls does.
CREATE TABLE summaries (
    block INTEGER NOT NULL, -- An id divided by 4,096.
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    agent TEXT,
    client TEXT,
    timings TEXT NOT NULL -- The time, microseconds and gateway of each call, with spaces between all.
);
CREATE INDEX summaries_by_block ON summaries (block);

CREATE TABLE states (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    server TEXT NOT NULL,
    wrapped_for TEXT,
    gateway INTEGER NOT NULL,
    state TEXT NOT NULL,
    is_restart INTEGER NOT NULL,
    error TEXT,
    hint TEXT
);
CREATE INDEX states_by_time ON states (time);

-- What each server listed last, before any filter.
CREATE TABLE tools (
    server TEXT NOT NULL,
    wrapped_for TEXT NOT NULL, -- Empty for a server of the config.
    tool TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (server, wrapped_for, tool)
) WITHOUT ROWID;
