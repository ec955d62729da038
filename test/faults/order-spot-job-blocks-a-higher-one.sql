-- The reservation of a job of low priority does not hold off a claim of a higher one.
INSERT INTO sched_hosts (name, capacity) VALUES ('only', 'cpu=16');
SELECT FROM sched_submit('running', 'cpu=8');
SELECT FROM sched_submit('spot', 'cpu=16', priority => -5, mode => 'wait');
SELECT FROM sched_run();
SELECT state_of($$SELECT sched_submit('lower', 'cpu=2', priority => -6)$$) = 'SP001'
   AND state_of($$SELECT sched_submit('higher', 'cpu=2', priority => 5)$$) = 'ok';
