-- A plan for :goal in a new backend: its seconds by the clock and of the processor, and then its moves.
SELECT clock_timestamp() AS began, split_part(pg_read_file('/proc/self/schedstat'), ' ', 1) AS nanoseconds \gset
CREATE TEMPORARY TABLE plan AS SELECT * FROM sched_rebalance(:'goal', :max_moves);
SELECT extract(epoch FROM clock_timestamp() - :'began'),
       (split_part(pg_read_file('/proc/self/schedstat'), ' ', 1)::bigint - :nanoseconds) / 1e9;
SELECT wave, substr(job, 2), substr(from_host, 2), substr(to_host, 2) FROM plan;
