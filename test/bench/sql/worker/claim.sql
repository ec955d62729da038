SELECT placed.host FROM nextval('job_numbers') n, sched_submit('new-' || n, 'cpu=10m', queue => queue_of(n)) placed;
