-- Queues and rules written with plain DML, and what sched_route makes of them.
BEGIN;
\ir queues_outcome.psql
SELECT no_plan();

SELECT is(sched_route(), (NULL, NULL, 'there are no queues')::sched_routing, 'no queues');

INSERT INTO sched_queues (path, max, guaranteed, max_jobs, submit_acl, leaf) VALUES
	(' Root.ML.Train ', 'cpu=4', 'cpu=3', 5, NULL, NULL),
	('root.ml', 'cpu=8', 'cpu=4', 10, 'ann ml', NULL),
	('root.users', NULL, NULL, NULL, '*', false),
	('root.web', NULL, NULL, NULL, ' web', true);
SELECT ok(EXISTS (SELECT FROM sched_queues WHERE path = 'root.ml.train'), 'paths are trimmed and folded, and come in any order');

SELECT is(pg_temp.attempt(statement), outcome, statement) FROM (VALUES
	($$INSERT INTO sched_queues (path) VALUES ('root.no.parent')$$,
	 '22023 invalid queue "root.no.parent": its parent "root.no" is not a configured queue'),
	($$DELETE FROM sched_queues WHERE path = 'root.ml'$$,
	 '22023 invalid queue "root.ml.train": its parent "root.ml" is not a configured queue'),
	($$UPDATE sched_queues SET path = 'root.ml.train.ml' WHERE path = 'root.ml'$$,
	 '22023 invalid queue "root.ml.train": its parent "root.ml" is not a configured queue'),
	($$INSERT INTO sched_queues (path) VALUES ('root.web.a')$$,
	 '22023 invalid queue "root.web.a": its parent "root.web" has leaf set to true'),
	($$INSERT INTO sched_queues (path, max) VALUES ('root', 'cpu=1')$$,
	 '22023 invalid queue "root", key "max": the root has the whole fleet, and neither a max nor a guarantee'),
	($$UPDATE sched_queues SET max = 'cpu=9' WHERE path = 'root.ml.train'$$,
	 '22023 invalid queue "root.ml.train", key "max": root.ml.train has a max of cpu=9, above the cpu=8 of root.ml'),
	($$INSERT INTO sched_queues (path, guaranteed, max_jobs) VALUES ('root.ml.b', 'cpu=2', 1)$$,
	 '22023 invalid queue "root.ml", key "guaranteed": the children of root.ml are guaranteed cpu=5 in all, above its own cpu=4'),
	($$INSERT INTO sched_queues (path) VALUES ('root.ml.b')$$,
	 '22023 invalid queue "root.ml.b", key "max_jobs": root.ml.b needs a job limit from 1 to 10, the limit of root.ml'),
	($$UPDATE sched_queues SET max_jobs = -1 WHERE path = 'root.web'$$,
	 '22023 invalid queue "root.web", key "max_jobs": a count cannot be negative'),
	($$UPDATE sched_queues SET submit_acl = 'a b c' WHERE path = 'root.web'$$,
	 '22023 invalid queue "root.web", key "submit_acl": "a b c" has more than one space; write "user,user group,group"'),
	($$UPDATE sched_queues SET properties = '[]' WHERE path = 'root.web'$$,
	 '22023 invalid queue "root.web", key "properties": expected a map, found a list'),
	($$UPDATE sched_queues SET limits = '[{"users": ["a"]}]' WHERE path = 'root.web'$$,
	 '22023 invalid queue "root.web", key "limits": a limit needs maxresources or maxapplications'),
	($$UPDATE sched_queues SET limits = '[{"users": ["a"], "maxresources": "cpu=9"}]' WHERE path = 'root.ml'$$,
	 '22023 invalid queue "root.ml", key "maxresources": cpu=9 is above the max of root.ml, cpu=8'),
	($$UPDATE sched_queues SET template = '{"resources": {"max": {"cpu": "x"}}}' WHERE path = 'root.users'$$,
	 '22023 invalid queue "root.users", key "cpu": invalid amount "x" for resource "cpu"'),
	($$INSERT INTO sched_queue_rules VALUES (1, 'recovery')$$,
	 '22023 invalid queue rule 1, key "name": a rule is named provided, user, fixed or tag, not "recovery"'),
	($$INSERT INTO sched_queue_rules VALUES (1, 'tag')$$, '22023 invalid queue rule 1: a tag rule needs a value'),
	($$INSERT INTO sched_queue_rules VALUES (1, 'fixed', 'typo')$$,
	 '22023 invalid queue rule 1, key "value": there is no queue root.typo, and the rule does not create it'),
	($$INSERT INTO sched_queue_rules VALUES (1, 'fixed', 'users')$$,
	 '22023 invalid queue rule 1, key "value": root.users is a parent, and jobs go only to leaves'),
	($$INSERT INTO sched_queue_rules (position, rule, parent) VALUES (1, 'user', '{"name": "fixed", "value": "web"}')$$,
	 '22023 invalid queue rule 1, key "value": root.web is used as a parent, and needs leaf set to false'),
	($$INSERT INTO sched_queue_rules (position, rule, parent) VALUES (1, 'user', '{"name": "fixed", "value": "ml"}')$$, 'ok'),
	($$INSERT INTO sched_queue_rules (position, rule, filter) VALUES (1, 'user', '{"users": ["(a"]}')$$,
	 '22023 invalid queue rule 1, key "users": "(a" is not a valid regular expression: parentheses () not balanced'),
	($$INSERT INTO sched_queue_rules (position, rule, filter) VALUES (1, 'user', '{"users": ["(a*)\\1"]}')$$,
	 '22023 invalid queue rule 1, key "users": a regular expression cannot have back references, lookahead or lookbehind')
) AS t (statement, outcome);

SELECT matches(pg_temp.attempt(format('INSERT INTO sched_queues (path) VALUES (%L)', path)), '^22023 .*a path is "root"', path)
FROM unnest(ARRAY['ml', 'rooted', 'root.', 'root..a', 'root.a b', 'root.' || repeat('x', 65)]) AS path;
SELECT matches(pg_temp.attempt(format('INSERT INTO sched_queues (path) VALUES (%L)', 'root' || repeat('.a', 32))), '^54000', 'depth');

-- A restore brings rows in any order
SET LOCAL check_function_bodies = off;
INSERT INTO sched_queues (path, submit_acl) VALUES ('root.late.child', '*');
SELECT is((sched_route('x', queue => 'root.late.child')).queue, 'root.late.child', 'a tree that is not whole can be used');
INSERT INTO sched_queues (path) VALUES ('root.late');
RESET check_function_bodies;

-- Routing
SELECT is(sched_route('ann', queue => 'root.ML.train'),
	('root.ml.train', 'provided', 'rule 1 (provided): gives root.ml.train')::sched_routing, 'without rules, the queue asked for');

INSERT INTO sched_queue_rules VALUES
	(10, 'provided', NULL, false, NULL, NULL),
	(20, ' Tag ', 'team', false, NULL, NULL),
	(30, 'user', NULL, true, '{"type": "deny", "users": ["^(?P<robot>ci)\\b"]}', '{"name": "fixed", "value": "root.users"}');

SELECT is(sched_route('bo.li', '{ops}', 'root.ml.train', '{"TEAM": "ml"}'), ('root.users.bo_dot_li', 'user',
	'rule 10 (provided): no access list lets user "bo.li" submit to root.ml.train; rule 20 (tag): root.ml is not a leaf; '
	'rule 30 (user): creates root.users.bo_dot_li')::sched_routing, 'every rule that was tried is in the reason');
SELECT is(count(*), 0::bigint, 'asking creates nothing') FROM sched_queues WHERE dynamic;
SELECT is(sched_route('ci-7'), (NULL, NULL,
	'rule 10 (provided): the job names no queue; rule 20 (tag): the job has no attribute "team"; '
	'rule 30 (user): its filter does not pass user "ci-7"; fallback: root.default does not exist')::sched_routing,
	'a rejection, by a pattern in the syntax of RE2');
SELECT is((sched_route('cid')).queue, 'root.users.cid', '\b is a word boundary');
SELECT is((sched_route('ann', queue => 'a b')).rule, 'provided', 'a rule that errs is named');
SELECT is((sched_route('ci-7', force => true)).rule, 'recovery', 'a forced job is never without a queue');
SELECT is((sched_route('ci-7', attributes => '{"application.create.force": "true"}')).queue, 'root.@recovery@', 'forced by attribute');

INSERT INTO sched_queues (path, admin_acl) VALUES ('root.default', '*');
SELECT is((sched_route('ci-7')).rule, 'default', 'the fallback');

UPDATE sched_queues SET draining = true WHERE path = 'root.ml';
SELECT matches((sched_route('ann', queue => 'root.ml.train')).reason, 'root.ml.train is draining', 'draining reaches down');

CREATE ROLE web;
CREATE ROLE wendy IN ROLE web;
SELECT sched_grant('wendy', 'read') \gset
SET LOCAL ROLE wendy;
SELECT (sched_route(queue => 'web')).queue AS own, (sched_route('wendy', queue => 'web')).queue AS named \gset
RESET ROLE;
SELECT is(:'own'::text, 'root.web', 'the caller''s roles are the groups');
SELECT is(:'named'::text, 'root.users.wendy', 'an owner that is named has none');

-- Draining and sweeping leave a valid tree

UPDATE sched_queues SET draining = (path = 'root.ml.train');
SELECT throws_like($$DELETE FROM sched_queues WHERE path = 'root.ml'$$, '%its parent "root.ml" is not%',
	'a draining queue keeps its parent');
SELECT is(sched_sweep_queues(), 1);
SELECT matches((sched_route('ann', queue => 'root.ml')).reason, 'root.ml is not a leaf', 'a sweep does not make a parent a leaf');

INSERT INTO sched_queue_rules (position, rule, value) VALUES (1, 'fixed', 'root.web');
UPDATE sched_queues SET draining = true WHERE path = 'root.web';
SELECT is(sched_sweep_queues(), 0, 'nor remove a queue that a rule requires');
SELECT lives_ok($$INSERT INTO sched_queues (path) VALUES ('root.new')$$, 'so the tree can still be changed');
SELECT lives_ok('SELECT sched_load_queues(sched_dump_queues())', 'and its dump loads');
SELECT matches((sched_route('ann')).reason, '^rule 1 \(fixed\): root.web does not exist', 'with the rule, and without the queue');

SELECT * FROM finish();
ROLLBACK;
