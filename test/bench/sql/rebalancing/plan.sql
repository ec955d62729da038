-- The moves of a plan for :goal, and then its seconds by the clock and of the processor.
SELECT clock_timestamp() AS began, split_part(pg_read_file('/proc/self/schedstat'), ' ', 1) AS nanoseconds \gset
SELECT wave, substr(job, 2)::integer + instance - 1, substr(from_host, 2), substr(to_host, 2)
FROM sched_rebalance(:'goal', :max_moves, job => CASE :'goal' WHEN 'fit' THEN 'pending' END, apply => :apply);
SELECT extract(epoch FROM clock_timestamp() - :'began'),
       (split_part(pg_read_file('/proc/self/schedstat'), ' ', 1)::bigint - :nanoseconds) / 1e9;
