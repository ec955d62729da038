\set n :n + 1
\set cpu random(500, 3500)
\set memory random(2000, 14000)
SELECT host FROM sched_submit('claim-' || :n, ('r0=' || :cpu || ' r1=' || :memory)::sched_resources);
