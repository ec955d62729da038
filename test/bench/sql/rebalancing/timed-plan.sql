SELECT * FROM sched_rebalance(:goal, :max_moves, job => CASE :goal WHEN 'fit' THEN 'pending' END);
