CREATE EXTENSION schedpg;
-- Example
SELECT sched_eval('host.zone.in("east", "west") && host.free.cpu >= 2 * server.resources.cpu',
                  '{"host": {"zone": "east", "free": {"cpu": 8}}, "server": {"resources": {"cpu": 4}}}');

-- Example
SELECT sched_eval('a / 4 == 0.5 && b / 3 == 333', '{"a": 2.0, "b": 1e3}');

-- Example
SELECT condition, sched_eval(condition, '{"disks": [{"kind": "ssd"}, {"kind": "hdd"}]}')
FROM unnest(ARRAY['disks.kind == "hdd"', '!(disks.kind == "hdd")', '!disks.kind.contains("hdd")']) condition;

-- Example
SELECT sched_eval('host.memory > 4GB');

-- Example
SELECT sched_eval('host.zone == "east"', '{"host": {}}');

