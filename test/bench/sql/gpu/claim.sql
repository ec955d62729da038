SELECT placed.host
FROM nextval('job_numbers') n, sched_submit('claim-' || n, shape(n::integer), provider => :provider) placed;
