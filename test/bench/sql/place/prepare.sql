-- A table of its own, so that the index cannot change the scan's plan.
CREATE TABLE indexed_hosts WITH (fillfactor = 85) AS SELECT * FROM hosts ORDER BY id;
\set table indexed_hosts
\ir ../fleet/policy-index.sql

CREATE SEQUENCE updates;
