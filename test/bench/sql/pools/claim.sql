\set size random(1, 16)
SELECT placed.host
FROM requests r, sched_submit('claim-' || nextval('job_numbers'), r.resources, options => r.options) placed
WHERE r.kind = :kind AND r.size = :size;
