# Metrics of schedpg for prometheus-postgres-exporter; see docs/clients.md.
# A metric's name is its section and its column, such as schedpg_hosts_down. Amounts are in base units: memory in bytes.

schedpg_resource:
  query: |
    SELECT resource, sum(allocatable -> resource) AS allocatable, coalesce(sum(used -> resource), 0) AS used
    FROM sched_host_usage, jsonb_object_keys(allocatable::jsonb) AS resource
    WHERE enabled GROUP BY resource
  metrics:
    - resource: {usage: LABEL}
    - allocatable: {usage: GAUGE, description: What the enabled hosts can give}
    - used: {usage: GAUGE, description: What the enabled hosts have given}

schedpg_queue:
  query: |
    SELECT path AS queue, resource, coalesce(used -> resource, 0) AS used, coalesce(pending -> resource, 0) AS pending
    FROM sched_queue_usage, jsonb_object_keys(used::jsonb || pending::jsonb) AS resource
  metrics:
    - queue: {usage: LABEL}
    - resource: {usage: LABEL}
    - used: {usage: GAUGE, description: What the jobs in and below the queue hold}
    - pending: {usage: GAUGE, description: What the jobs in and below the queue wait for}

schedpg_backlog:
  query: |
    SELECT coalesce(queue, '') AS queue, gated::text, count(*) AS jobs, sum(count - placed) AS instances,
           extract(epoch FROM now() - min(submitted_at)) AS oldest_seconds
    FROM sched_jobs JOIN sched_requests ON job = name
    WHERE state <> 'placed' GROUP BY 1, 2
  metrics:
    - queue: {usage: LABEL}
    - gated: {usage: LABEL}
    - jobs: {usage: GAUGE, description: Jobs that have pending instances}
    - instances: {usage: GAUGE, description: Pending instances}
    - oldest_seconds: {usage: GAUGE, description: Time since the oldest of these jobs was submitted}

# The conditions on ended_at let an index skip the old history.
schedpg_wait:
  query: |
    WITH recent AS (
      SELECT job, submitted_at FROM sched_history WHERE ended_at > now() - interval '1 hour'
      UNION
      SELECT job, submitted_at FROM sched_history WHERE ended_at IS NULL AND began_at > now() - interval '1 hour'
    )
    SELECT coalesce(queue, '') AS queue, count(*) AS jobs, max(seconds) AS max_seconds,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds) AS median_seconds
    FROM recent, LATERAL (
      SELECT queue, began_at, extract(epoch FROM began_at - submitted_at) AS seconds FROM sched_history h
      WHERE (h.job, h.submitted_at) = (recent.job, recent.submitted_at) ORDER BY began_at LIMIT 1) first
    WHERE began_at > now() - interval '1 hour' GROUP BY 1
  metrics:
    - queue: {usage: LABEL}
    - jobs: {usage: GAUGE, description: Jobs that were first placed in the last hour}
    - median_seconds: {usage: GAUGE, description: Their median time from submit to first placement}
    - max_seconds: {usage: GAUGE, description: Their longest time from submit to first placement}

# No counter, since the history prunes itself.
schedpg_outcomes:
  query: |
    SELECT coalesce(queue, '') AS queue, outcome, count(*) AS last_hour
    FROM sched_history WHERE ended_at > now() - interval '1 hour' GROUP BY 1, 2
  metrics:
    - queue: {usage: LABEL}
    - outcome: {usage: LABEL}
    - last_hour: {usage: GAUGE, description: Rows of sched_history that ended so in the last hour}

schedpg_hosts:
  query: |
    SELECT count(*) FILTER (WHERE enabled) AS enabled, count(*) FILTER (WHERE NOT enabled) AS disabled,
           count(alive) FILTER (WHERE enabled) AS watched, count(*) FILTER (WHERE enabled AND NOT alive) AS down
    FROM sched_hosts LEFT JOIN sched_heartbeats ON host = name
  metrics:
    - enabled: {usage: GAUGE, description: Enabled hosts}
    - disabled: {usage: GAUGE, description: Disabled hosts}
    - watched: {usage: GAUGE, description: Enabled hosts that must send heartbeats}
    - down: {usage: GAUGE, description: Enabled hosts that a cycle has found down}

schedpg_worker:
  query: |
    SELECT (SELECT count(*) FROM pg_stat_activity
            WHERE backend_type = 'schedpg worker' AND datname = current_database()) AS up,
           coalesce(extract(epoch FROM max(duration)), 0) AS longest_cycle_seconds
    FROM sched_cycles WHERE started_at > now() - interval '1 hour'
  metrics:
    - up: {usage: GAUGE, description: 1 while the worker runs}
    - longest_cycle_seconds: {usage: GAUGE, description: The longest of the last hour's cycles in sched_cycles}
