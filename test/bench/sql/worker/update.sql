\set host random(0, 499)
UPDATE sched_hosts SET attributes = attributes || jsonb_build_object('seen', clock_timestamp()) WHERE name = 'h' || :host;
