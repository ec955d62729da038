-- Runs the script :timed for one :size, and returns the steps that it timed. The script's own rows are dropped.
-- Commits do not wait for the disk, which would hide how the work grows.
\o /dev/null
SET client_min_messages = warning;
ALTER DATABASE :"DBNAME" SET synchronous_commit = off;
ALTER DATABASE :"DBNAME" SET statement_timeout = :'step_limit';
\connect
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS schedpg;
CREATE UNLOGGED TABLE steps (label text PRIMARY KEY, millis float8, megabytes float8);

-- psql does not put its variables into quoted statements.
CREATE OR REPLACE FUNCTION size() RETURNS integer IMMUTABLE RETURN :size;

CREATE OR REPLACE FUNCTION megabytes(field text) RETURNS float8
RETURN substring(pg_read_file('/proc/self/status') FROM field || ':\s*(\d+)')::float8 / 1024;

-- The peak is that of the address space. Less what every backend maps, it leaves out shared buffers.
SELECT megabytes('VmSize') AS mapped \gset

CREATE OR REPLACE FUNCTION expect(holds boolean, what text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    ASSERT holds, 'expected that ' || what;
END $$;

-- Records the mean time of a statement with its commit. In each statement, $1 is the number of the turn.
-- `before` is not timed. With `until`, the clock runs on until that holds, and `meanwhile` runs between the looks.
CREATE OR REPLACE PROCEDURE step(label text, statement text, turns integer DEFAULT 1, before text DEFAULT '',
                                 until text DEFAULT NULL, meanwhile text DEFAULT '') LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz;
    took interval := '0';
    done boolean;
BEGIN
    FOR turn IN 1..turns LOOP
        EXECUTE before USING turn;
        COMMIT;
        began := clock_timestamp();
        EXECUTE statement USING turn;
        COMMIT;
        WHILE until IS NOT NULL LOOP
            EXECUTE 'SELECT ' || until INTO done USING turn;
            EXIT WHEN done;
            EXECUTE meanwhile USING turn;
            COMMIT;
            PERFORM pg_sleep(0.001);
        END LOOP;
        took := took + (clock_timestamp() - began);
    END LOOP;
    INSERT INTO steps VALUES (label, 1000 * extract(epoch FROM took) / turns, megabytes('VmPeak'));
END $$;

\include :timed

\o
SELECT label, millis, megabytes - :mapped FROM steps;
DROP TABLE steps;
