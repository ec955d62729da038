-- On 2,000 hosts: a job of 100 * size() instances and size() / 10 gangs, none of which fits, and then one gang of size() jobs.
INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=64, memory=256Gi' FROM generate_series(1, 2000) n;
SELECT sched_submit('huge', sched_resources('cpu', round(2500.0 / size(), 3)), count => 100 * size(), mode => 'batch');
CALL step('cycle beside a huge job', 'SELECT sched_run()', 2);
CALL step('`wait` beside a huge job', $$SELECT sched_submit('w' || $1, 'cpu=1', mode => 'wait')$$, 2);
SELECT expect(state = 'pending', 'the huge job waits') FROM sched_jobs WHERE name = 'huge';
SELECT sched_release(name) FROM sched_jobs;

SELECT sched_submit('fill', 'cpu=64', count => 1500);
SELECT FROM generate_series(1, size() / 10) n, sched_submit('l' || n, 'cpu=1', gang => 'g' || n, gang_size => 2, mode => 'batch');
SELECT FROM generate_series(1, size() / 10) n,
            sched_submit('t' || n, 'cpu=60', count => 512, gang => 'g' || n, gang_size => 2, mode => 'batch');
CALL step('cycle over gangs that nearly fit', 'SELECT sched_run()');
CALL step('`wait` beside those gangs', $$SELECT sched_submit('w' || $1, 'cpu=1', mode => 'wait')$$, 2);
SELECT sched_release(name) FROM sched_jobs;

CALL step('submit a large gang', $$SELECT FROM generate_series(1, size()) n,
          sched_submit('m' || n, format('cpu=1, memory=%sMi', n)::sched_resources, gang => 'g', gang_size => size(), mode => 'batch')$$);
CALL step('start a large gang', 'SELECT sched_run()');
SELECT expect(count(*) = size(), 'the gang runs') FROM sched_placements;
