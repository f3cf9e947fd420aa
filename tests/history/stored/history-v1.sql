PRAGMA user_version = 1;

CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time INTEGER NOT NULL,
    server TEXT NOT NULL,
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
CREATE TABLE contents (
    call INTEGER PRIMARY KEY,
    arguments TEXT NOT NULL,
    result TEXT
);
CREATE TABLE summaries (
    block INTEGER NOT NULL,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    agent TEXT,
    client TEXT,
    timings TEXT NOT NULL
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
CREATE TABLE tools (
    server TEXT NOT NULL,
    wrapped_for TEXT NOT NULL,
    tool TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (server, wrapped_for, tool)
) WITHOUT ROWID;
INSERT INTO calls VALUES (7, 1767225600000, 'files', 'read_file', 'tool_error', 1500, 'reviewer', 'claude-code', 42, 12, 29, NULL);
INSERT INTO contents VALUES (7, '{"path":"a"}', '{"content":[],"isError":true}');
INSERT INTO states VALUES (1, 1767225599000, 'files', 'claude-code', 42, 'connecting', 1, NULL, NULL);
INSERT INTO tools VALUES ('files', 'claude-code', 'read_file', 80, 1767225599500);
