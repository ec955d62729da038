
-- Queues and placement rules

CREATE TABLE sched_queues (
	path text COLLATE "C" PRIMARY KEY,
	guaranteed sched_resources,
	max sched_resources,
	max_jobs integer,
	submit_acl text,
	admin_acl text,
	properties jsonb,
	limits jsonb,
	template jsonb,
	leaf boolean,
	dynamic boolean NOT NULL DEFAULT false,
	draining boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE sched_queues IS 'the tree of queues; while it is empty, jobs have none';
COMMENT ON COLUMN sched_queues.path IS 'root, then names after dots, in lower case';
COMMENT ON COLUMN sched_queues.guaranteed IS 'its fair share, which orders pending jobs and reserves nothing';
COMMENT ON COLUMN sched_queues.max IS 'the most that the jobs in and below it may hold; 0 forbids a resource';
COMMENT ON COLUMN sched_queues.max_jobs IS 'the most jobs that may be placed in and below it; NULL or 0 for any number';
COMMENT ON COLUMN sched_queues.submit_acl IS 'who may submit here and below: "user,user group,group", or "*"';
COMMENT ON COLUMN sched_queues.admin_acl IS 'a second list, which also lets its members submit';
COMMENT ON COLUMN sched_queues.properties IS 'sort policy and priority, as in {"application.sort.policy": "fair"}';
COMMENT ON COLUMN sched_queues.limits IS 'limits on users and groups, as in [{"users": ["*"], "maxresources": "cpu=8"}]';
COMMENT ON COLUMN sched_queues.template IS 'what dynamic leaves below it get, as in {"resources": {"max": "cpu=8"}}';
COMMENT ON COLUMN sched_queues.leaf IS 'whether it takes jobs rather than children; NULL means "if it has no children"';
COMMENT ON COLUMN sched_queues.dynamic IS 'a rule created it, and it is swept away when empty';
COMMENT ON COLUMN sched_queues.draining IS 'it takes no new jobs, and is swept away when empty';
SELECT pg_catalog.pg_extension_config_dump('sched_queues', '');

CREATE TABLE sched_queue_rules (
	position integer PRIMARY KEY,
	rule text NOT NULL,
	value text,
	create_queue boolean NOT NULL DEFAULT false,
	filter jsonb,
	parent jsonb
);
COMMENT ON TABLE sched_queue_rules IS 'the rules that choose a job''s queue';
COMMENT ON COLUMN sched_queue_rules.position IS 'rules are tried from the lowest up';
COMMENT ON COLUMN sched_queue_rules.rule IS 'provided, user, fixed or tag';
COMMENT ON COLUMN sched_queue_rules.value IS 'the queue of a fixed rule, or the attribute that a tag rule reads';
COMMENT ON COLUMN sched_queue_rules.create_queue IS 'whether a queue that does not exist is created';
COMMENT ON COLUMN sched_queue_rules.filter IS 'whom it applies to, as in {"type": "allow", "groups": ["ml"]}';
COMMENT ON COLUMN sched_queue_rules.parent IS 'a rule that gives the parent queue, as in {"name": "fixed", "value": "root.users"}';
SELECT pg_catalog.pg_extension_config_dump('sched_queue_rules', '');

CREATE FUNCTION sched_queues_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_queues_trigger() IS 'internal: checks a queue';

CREATE FUNCTION sched_queue_rules_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_queue_rules_trigger() IS 'internal: checks a placement rule';

CREATE FUNCTION sched_queue_tree_trigger() RETURNS trigger AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_queue_tree_trigger() IS 'internal: locks the queues for a statement, and checks them after it';

CALL pg_temp.sched_track('sched_queues', 'queues');
CALL pg_temp.sched_add_trigger('sched_queues', 'sched_check', 'BEFORE INSERT OR UPDATE', 'ROW', 'sched_queues_trigger()');
CALL pg_temp.sched_add_trigger('sched_queues', 'sched_remove', 'AFTER UPDATE OF path OR DELETE', 'ROW', 'sched_queues_trigger()');
CALL pg_temp.sched_add_trigger('sched_queues', 'sched_lock', 'BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE', 'STATEMENT',
                               'sched_queue_tree_trigger()');
CALL pg_temp.sched_add_trigger('sched_queues', 'sched_validate', 'AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE', 'STATEMENT',
                               'sched_queue_tree_trigger()');

CALL pg_temp.sched_track('sched_queue_rules', 'queues');
CALL pg_temp.sched_add_trigger('sched_queue_rules', 'sched_check', 'AFTER INSERT OR UPDATE', 'ROW', 'sched_queue_rules_trigger()');
CALL pg_temp.sched_add_trigger('sched_queue_rules', 'sched_lock', 'BEFORE INSERT OR UPDATE OR DELETE', 'STATEMENT',
                               'sched_queue_tree_trigger()');
CALL pg_temp.sched_add_trigger('sched_queue_rules', 'sched_validate', 'AFTER INSERT OR UPDATE OR DELETE', 'STATEMENT',
                               'sched_queue_tree_trigger()');

CREATE FUNCTION sched_load_queues(config text, partition text DEFAULT 'default') RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_load_queues IS 'replaces the queues and rules by those of YuniKorn''s queues.yaml';

CREATE FUNCTION sched_dump_queues() RETURNS text AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_dump_queues IS 'the configured queues and rules, as queues.yaml';

CREATE FUNCTION sched_sweep_queues() RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION sched_sweep_queues IS 'removes the dynamic and draining queues that are empty, and counts them';

CREATE TYPE sched_routing AS (queue text COLLATE "C", rule text, reason text);
COMMENT ON TYPE sched_routing IS 'the row of sched_route';

CREATE FUNCTION sched_route(owner text DEFAULT NULL, owner_groups text[] DEFAULT NULL, queue text DEFAULT NULL,
                            attributes jsonb DEFAULT NULL, force boolean DEFAULT false)
	RETURNS sched_routing AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION sched_route IS 'the queue that a job would go to, the rule that decides, and why';

CREATE TABLE sched_queue_accounts (
	key text COLLATE "C" PRIMARY KEY,
	used sched_resources NOT NULL,
	jobs bigint NOT NULL
) WITH (fillfactor = 20);
COMMENT ON TABLE sched_queue_accounts IS 'internal: what is used of each limit, and the row that a claim locks';
CALL pg_temp.sched_derive('sched_queue_accounts');

CREATE FUNCTION sched_usage_of_queues(OUT path text, OUT used sched_resources, OUT pending sched_resources,
                                      OUT guaranteed sched_resources, OUT max sched_resources, OUT share float8,
                                      OUT jobs integer, OUT pending_jobs integer)
	RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 100;
COMMENT ON FUNCTION sched_usage_of_queues() IS 'internal: the rows of sched_queue_usage';

CREATE VIEW sched_queue_usage AS
	SELECT path COLLATE "C" AS path, used, pending, guaranteed, max, share, jobs, pending_jobs
	FROM sched_usage_of_queues();
COMMENT ON VIEW sched_queue_usage IS 'what the jobs in and below each queue hold and wait for';

CREATE TABLE sched_past_use_rows (
	queue text COLLATE "C",
	resource text COLLATE "C",
	sampled_at timestamptz NOT NULL,
	average float8 NOT NULL,
	held float8 NOT NULL,
	PRIMARY KEY (queue, resource)
);
COMMENT ON TABLE sched_past_use_rows IS 'internal: what the queues with a half-life have used, in thousandths';
SELECT pg_catalog.pg_extension_config_dump('sched_past_use_rows', '');
