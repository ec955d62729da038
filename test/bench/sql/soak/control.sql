-- A durable write of steady cost, which shares only the disk and the cores with the claims.
\set host random(1, :hosts)
UPDATE hosts SET cpu_used = cpu_used WHERE id = :host;
