-- 5,000 idle hosts, and :jobs pending jobs of :instances each, in 21 sizes.
CREATE EXTENSION schedpg;
INSERT INTO sched_hosts (name, capacity)
SELECT 'h' || lpad(n::text, 4, '0'), format('cpu=%s, memory=%sGi', 64 + 32 * (n % 3), 256 * (1 + n % 2))
FROM generate_series(1, 5000) n;
SELECT count(*)
FROM generate_series(1, :jobs) n,
     sched_submit('job-' || n, format('cpu=%s, memory=%sGi', 1 + n % 3, 1 + n % 7)::sched_resources,
                  count => :instances, min_count => 1, attributes => jsonb_build_object('watts', n % 21),
                  mode => 'batch');
VACUUM (FREEZE, ANALYZE);
