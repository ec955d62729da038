-- Divides by zero unless a placement is released.
SELECT 1 / sched_release('new-' || nextval('releases'));
