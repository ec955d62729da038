-- Twenty dynamic tags, each on a quarter of the hosts. Their default strategies make every request depend on all of them.
INSERT INTO sched_dynamic_tags (name, tag, condition)
SELECT 'rule-' || n, 'tag-' || n, format('host.rack %% 20 >= %s && host.rack %% 20 < %s', n % 15, n % 15 + 5)
FROM generate_series(1, 20) n;
INSERT INTO sched_tags (name, default_strategy)
SELECT 'tag-' || n, CASE WHEN n % 2 = 0 THEN 'prefer' ELSE 'avoid' END FROM generate_series(1, 20) n;
