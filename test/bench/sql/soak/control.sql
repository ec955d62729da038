-- A durable write whose cost cannot drift, so its rate follows only the machine's speed.
\set host random(1, :hosts)
UPDATE hosts SET cpu_used = cpu_used WHERE id = :host;
