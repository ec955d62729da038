SELECT count(sched_release(name)) FROM sched_jobs WHERE name LIKE 'claim-%';
ALTER SEQUENCE arrivals RESTART;
VACUUM;
